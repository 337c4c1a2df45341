package config

import (
	"testing"

	"raftup.dev/raftup/test/released"
)

func TestReleasedKeys(t *testing.T) { released.Lines(t, "keys", released.Fields[file]("config")) }
