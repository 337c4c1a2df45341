// Package stories tests `why` on things that really happened. Each story brings a cause about on a real
// cluster, and says beforehand what the answer must be. Without -play, the tapes in testdata stand in for the cluster.
package stories

import (
	"flag"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"raftup.dev/raftup/internal/monitor/why"
	"raftup.dev/raftup/test/harness"
	"raftup.dev/raftup/test/stories/tape"
)

var (
	play   = flag.Bool("play", false, "play the stories on a real cluster")
	record = flag.Bool("record", false, "with -play, keep the tape of each story that was played to its end")
	quick  = flag.Bool("quick", false, "with -play, leave out the stories that wait for SlurmdTimeout")
)

func TestMain(m *testing.M) {
	if flag.Parse(); *play {
		harness.Main(m)
	}
	m.Run()
}

// story is a cause, and what must be said of it. In its texts, $A and $B stand for its workers.
type story struct {
	name string
	// alone is how many workers it needs to itself. With none, it shares two with other stories.
	alone int
	// memory is the size of the workers that it has alone.
	memory string
	layout layout
	// accounting and settings go beyond Slurm's defaults.
	accounting bool
	settings   []string
	// slow is set if it waits for SlurmdTimeout.
	slow bool

	play func(*stage)
	want []want
}

// layout is where slurmd runs.
type layout int

const (
	noSlurm layout = iota
	// onNodes has a slurmd on $A and on $B, or on $A alone if that is its only worker. Slinky's bridge runs so too.
	onNodes
	// slinky and sunk have the Slurm node gpu-0, which the story starts as a pod on $A.
	slinky
	sunk
)

// want is the true answer to a question.
type want struct {
	// ask is such as "job 1", and blame such as "node $A". An empty blame is the subject itself.
	ask, blame string
	cause      why.Cause
	// says is in the summary, and next in the next step.
	says, next string
	// runs has the cause of each run, if there are several.
	runs []why.Cause
	// silent is set if Slurm must be shown as silent.
	silent  bool
	despite *suspect
}

// suspect is something near in time that is not the cause.
type suspect struct {
	// of names an object, and change is in the text of one of its changes.
	of, change string
	// word would be in the summary if it were blamed.
	word string
	// apart is set if it is on the subject's machine, and so belongs in the context.
	apart bool
}

func allStories() []story {
	return slices.Concat(nodeStories(), slurmdPodStories(), jobStories(), queueStories(), bridgeStories(), podStories(), waitingPodStories())
}

func tapePath(s story) string { return filepath.Join("testdata", s.name+".tape") }

func TestStories(t *testing.T) {
	if *play {
		playAll(t)
		return
	}
	for _, s := range allStories() {
		t.Run(s.name, func(t *testing.T) {
			t.Parallel()
			text, err := os.ReadFile(tapePath(s))
			harness.Must(t, err)
			checkTape(t, s, string(text))
		})
	}
}

func checkTape(t *testing.T, s story, text string) {
	checkAnonymous(t, text)
	recording, err := tape.Parse(text)
	harness.Must(t, err)
	history := filepath.Join(t.TempDir(), "history.db")
	recording.Replay(t, history)
	checkHistory(t, s, recording.Header, history)
	checkAsOldHistory(t, s, recording.Header, history)
}

func TestHalfOfTheStoriesHaveASuspect(t *testing.T) {
	stories, suspects := allStories(), 0
	for _, s := range stories {
		if slices.ContainsFunc(s.want, func(w want) bool { return w.despite != nil }) {
			suspects++
		}
	}
	tapes, err := filepath.Glob("testdata/*.tape")
	harness.Must(t, err)
	if t.Logf("%d of %d stories have a suspect", suspects, len(stories)); 2*suspects < len(stories) || !*play && len(tapes) != len(stories) {
		t.Errorf("there are %d tapes", len(tapes))
	}
}
