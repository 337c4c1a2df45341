package vm

import (
	"testing"

	"raftup.dev/raftup/test/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }
