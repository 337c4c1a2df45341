// Package conformance runs upstream's test suites on a real cluster.
package conformance

import (
	"testing"

	"raftup.dev/raftup/test/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }
