package doctor

import (
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"raftup.dev/raftup/internal/base/checkup"
)

func TestJudgements(t *testing.T) {
	const inotify = "fs.inotify.max_user_instances"
	for name, test := range map[string]struct {
		finding checkup.Finding
		verdict checkup.Verdict
		says    string
	}{
		"a stock inotify limit, and three nodes": {judgeLimit(inotify, 128, 30, inotifyPerCluster+3*inotifyPerNode), checkup.OK, "98 of 128"},
		"the same, used up by other clusters":    {judgeLimit(inotify, 128, 120, 52), checkup.Failed, "sudo sysctl -w " + inotify + "=512"},
		"the same, and 251 nodes":                {judgeLimit(inotify, 128, 0, 251*inotifyPerNode), checkup.Failed, inotify + "=8192"},
		"a new kernel":                           {judgeKernel("6.1.0-18-amd64"), checkup.OK, "6.1.0"},
		"an old kernel":                          {judgeKernel("5.4.0-150-generic"), checkup.Failed, "5.13 or later"},
		"ext4":                                   {judgeFilesystem(Needs{StateDir: "/state"}, unix.Statfs_t{Type: unix.EXT4_SUPER_MAGIC}), checkup.OK, "/state"},
		"a container's own root":                 {judgeFilesystem(Needs{StateDir: "/state"}, unix.Statfs_t{Type: unix.OVERLAYFS_SUPER_MAGIC}), checkup.Failed, "overlayfs"},
		"noexec":                                 {judgeFilesystem(Needs{StateDir: "/state"}, unix.Statfs_t{Flags: unix.ST_NOEXEC}), checkup.Failed, "RAFTUP_HOME"},
		"tight memory":                           {judgeMemory(800*mebibyte, 3), checkup.Warning, "fewer workers"},
		"far too little memory":                  {judgeMemory(4096*mebibyte, 251), checkup.Failed, "fewer workers"},
		"too little disk":                        {checkDisk(Needs{StateDir: t.TempDir() + "/not/made/yet", Nodes: 1 << 30}), checkup.Failed, "free some space"},
		"a file in the state folder's place":     {checkFilesystem(Needs{StateDir: "/dev/null/state"}), checkup.Failed, "not a directory"},
	} {
		finding := test.finding
		if finding.Verdict != test.verdict || !strings.Contains(finding.Detail+finding.Fix, test.says) || (finding.Fix == "") != (finding.Verdict == checkup.OK) {
			t.Errorf("%s: want %s with %q, got %+v", name, test.verdict, test.says, finding)
		}
	}
}

func TestInotifyInstancesAreCounted(t *testing.T) {
	const opened = 5
	for range opened {
		fd, err := unix.InotifyInit1(unix.IN_CLOEXEC)
		if err != nil {
			t.Fatal(err)
		}
		defer unix.Close(fd)
	}
	if count := inotifyInUse(); count < opened {
		t.Errorf("counted %d", count)
	}
}
