package local

import (
	"bytes"
	"os"
	"slices"
	"strconv"
	"time"
)

// findMarked returns the processes that have an entry in their environment.
// That proves whose they are, also to an agent that did not start them.
func findMarked(entry string) []*os.Process {
	pids, _ := os.ReadDir("/proc") // Without /proc there is nothing to find.
	var found []*os.Process
	for _, name := range pids {
		pid, err := strconv.Atoi(name.Name())
		if err != nil || !marked(name.Name(), entry) {
			continue
		}
		// The handle pins the process, so a second look rules out a reused number.
		if process, err := os.FindProcess(pid); err == nil && marked(name.Name(), entry) {
			found = append(found, process)
		}
	}
	return found
}

func marked(pid, entry string) bool {
	environment, err := os.ReadFile("/proc/" + pid + "/environ")
	return err == nil && slices.ContainsFunc(bytes.Split(environment, []byte{0}), func(e []byte) bool { return string(e) == entry })
}

// killMarked looks until it has twice found none, since a process can fork meanwhile, and has no environment in the middle of exec.
func killMarked(entry string) {
	const maxLooks = 50
	for look, empty := 0, 0; look < maxLooks; look++ {
		empty++
		for _, process := range findMarked(entry) {
			_ = process.Kill() // It may have just ended.
			_ = process.Release()
			empty = 0
		}
		if empty == 2 {
			return
		}
		time.Sleep(20 * time.Millisecond)
	}
}
