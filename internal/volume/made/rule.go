// Package made holds one rule: raftup erases and alters only what it made.
//
// Whatever removes, formats or changes the owner or mode of a volume's data
// needs a Data. There are two ways to get one: make something new, or pass
// Provenance.Own. The linter keeps other volume code from those calls.
package made

import (
	"fmt"
	"io/fs"
	"os"
	"time"

	"golang.org/x/sys/unix"

	"raftup.dev/raftup/internal/volume/place"
)

// Source says how a volume came by its data.
type Source string

// The sources.
const (
	// Unrecorded is the source until a plugin's answer is accepted, and in records of format 1.
	Unrecorded Source = ""
	// Made means that the data came into being while the volume's plugin ran.
	Made Source = "made"
	// Found means that it was there before, as a registered path is.
	Found Source = "found"
)

// Provenance is the part of a volume's record that the rule goes by.
type Provenance struct {
	Source Source `json:"source,omitempty"`
	// MadeAt is where the volume's path led when it was made.
	MadeAt string `json:"madeAt,omitempty"`
	// Cloned is set on a record that came from a snapshot.
	Cloned bool `json:"cloned,omitempty"`
}

// Site is what is true now of something that a volume would erase or alter.
type Site struct {
	place.Place
	// Reserved is set if raftup set the name aside for this volume before anything could have it.
	Reserved bool
	// Rival is another volume that has the place, or one around or inside it.
	Rival *place.Hold
}

// ForeignError says why data is not raftup's to erase or alter.
type ForeignError struct{ Path, Reason string }

func (e *ForeignError) Error() string { return e.Path + " " + e.Reason }

// Own returns the data at a site if it is the volume's own, and else a ForeignError.
func (p Provenance) Own(site Site) (Data, error) {
	var reason string
	switch {
	case p.Source == Found:
		reason = "was there before the volume"
	case site.Rival != nil:
		reason = fmt.Sprintf("is not this volume's alone: %s", site.Rival)
	case p.Cloned && !site.Disk.InNode():
		reason = "lies outside the node, and was not copied for this clone"
	case site.Reserved:
	case p.Source != Made:
		reason = "is not on record as made for this volume"
	case site.Path != p.MadeAt && !site.Device:
		reason = "is not the " + p.MadeAt + " that was made for this volume"
	}
	if reason != "" {
		return Data{}, &ForeignError{Path: site.Path, Reason: reason}
	}
	return Data{path: site.Path}, nil
}

// Attempt is one run of an external plugin's first create.
type Attempt struct{ began time.Time }

// Begin returns once every new file is younger than all that exist. Files take their times from a clock that lags.
func Begin() Attempt {
	began := time.Now().Round(0)
	for range 100 {
		var coarse unix.Timespec
		if err := unix.ClockGettime(unix.CLOCK_REALTIME_COARSE, &coarse); err != nil || time.Unix(coarse.Unix()).After(began) {
			break
		}
		time.Sleep(time.Millisecond)
	}
	return Attempt{began: began}
}

// SourceOf tells what the plugin made from what it found, by when that was born.
func (a Attempt) SourceOf(answer *os.File, site Site) (Source, error) {
	var stat unix.Statx_t
	if err := unix.Statx(int(answer.Fd()), "", unix.AT_EMPTY_PATH, unix.STATX_BTIME, &stat); err != nil {
		return Unrecorded, &fs.PathError{Op: "stat", Path: answer.Name(), Err: err}
	}
	born, began := time.Unix(stat.Btime.Sec, int64(stat.Btime.Nsec)), a.began
	if stat.Btime.Nsec == 0 {
		began = began.Truncate(time.Second) // mkfs writes whole seconds.
	}
	var isNew bool
	switch {
	case site.Device:
		isNew = true // A device file's age says nothing of its data, and only its plugin ever alters that.
	case stat.Mask&unix.STATX_BTIME == 0 || stat.Btime.Sec == 0:
		isNew = site.Reserved && Empty(answer.Name())
	default:
		isNew = !born.Before(began) && !born.After(time.Now())
	}
	if isNew {
		return Made, nil
	}
	return Found, nil
}

// Empty reports whether a path is a folder that holds nothing but what mkfs puts there.
func Empty(path string) bool {
	folder, err := os.OpenFile(path, os.O_RDONLY|unix.O_DIRECTORY, 0)
	if err != nil {
		return false
	}
	defer folder.Close()
	names, _ := folder.Readdirnames(2)
	return len(names) == 0 || len(names) == 1 && names[0] == "lost+found"
}
