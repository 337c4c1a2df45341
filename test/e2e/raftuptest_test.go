package e2e

import (
	"testing"

	"raftup.dev/raftup/test/harness"
)

func TestRaftuptest(t *testing.T) {
	t.Parallel()
	harness.RunUserSuite(t, "usersuite.test", markedArchive(t, "app:1", "app"))
}
