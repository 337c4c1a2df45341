package database

import (
	"testing"
	"time"

	"raftup.dev/raftup/internal/protocol/agentapi"
)

func TestWhenTidyingIsDue(t *testing.T) {
	const mebibyte = 1 << 20
	moment := time.Now()
	sized := func(size, inUse int64, full bool) state {
		return state{Database: agentapi.Database{SizeBytes: size * mebibyte, QuotaBytes: defaultQuota, Full: full}, inUse: inUse * mebibyte, revision: 9}
	}
	inVain := tidying{revision: 8, leftCrowded: true, at: moment.Add(-time.Second)}
	for name, c := range map[string]struct {
		last tidying
		now  state
		want bool
	}{
		"small":                            {now: sized(100, 10, false)},
		"mostly unused":                    {now: sized(900, 100, false), want: true},
		"crowded":                          {now: sized(1900, 1900, false), want: true},
		"just tidied in vain":              {last: inVain, now: sized(1900, 1900, false)},
		"tidied in vain long ago":          {last: tidying{revision: 8, leftCrowded: true, at: moment.Add(-time.Hour)}, now: sized(1900, 1900, false), want: true},
		"full, with a deletion since":      {last: inVain, now: sized(2048, 2048, true), want: true},
		"full, with nothing changed since": {last: tidying{revision: 9}, now: sized(2048, 2048, true)},
	} {
		if got := c.last.due(c.now, moment); got != c.want {
			t.Errorf("%s: due is %t", name, got)
		}
	}
}
