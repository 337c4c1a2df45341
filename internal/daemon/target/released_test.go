package target

import (
	"testing"

	"raftup.dev/raftup/test/released"
)

func TestReleasedRecord(t *testing.T) {
	released.Lines(t, "record", released.Fields[record]("enrolment"))
}
