// Package words puts the states and codes of Slurm and Kubernetes in plain words. It reads no history.
package words

// Level says how much something calls for attention.
type Level int

// The levels, from the least to the most urgent.
const (
	// Fine runs, has succeeded or is ready.
	Fine Level = iota
	// Notice is ordinary or was asked for, such as waiting its turn or being stopped.
	Notice
	// Warning will do harm, or will not pass, unless somebody acts.
	Warning
	// Bad has failed or is out of reach.
	Bad
)

// Trouble reports whether somebody should look at it.
func (l Level) Trouble() bool { return l >= Warning }

// Meaning is what a state or a code says.
type Meaning struct {
	// Label is a word or two, for a badge.
	Label string
	// Text completes a sentence that begins with the object's name.
	Text string
	// Next is a whole sentence on what to do, or empty. $ID stands for the object's name in a command.
	Next  string
	Level Level
}
