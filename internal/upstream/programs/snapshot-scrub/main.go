// Package snapshotscrub links raftup's own program for the credentials in a
// snapshot. It is here because it is built on etcd's storage, which no other command should initialise.
package snapshotscrub

import (
	"context"
	"encoding/json"
	"fmt"
	"os"

	"raftup.dev/raftup/internal/state/snapshot"
	"raftup.dev/raftup/internal/upstream/scrub"
)

// Main does the job on standard input, and returns its exit code.
func Main() int {
	var job snapshot.ScrubJob
	err := json.NewDecoder(os.Stdin).Decode(&job)
	if err == nil {
		err = scrub.Run(context.Background(), job)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		return 1
	}
	return 0
}
