package heap

import "testing"

func TestTrimsOnlyAnIdleProcessWithEnoughToGiveBack(t *testing.T) {
	const mebibyte = 1 << 20
	for _, c := range []struct {
		name                         string
		allocated, live, held, floor uint64
		want                         bool
	}{
		{"idle after its start", 1, 100, 200, 0, true},
		{"busy", 50, 100, 200, 0, false},
		{"just trimmed", 1, 100, 155, 150, false},
		{"grown since", 1, 100, 170, 150, true},
		{"small, and little grown", 0, 2, 11, 10, false},
	} {
		now := state{allocated: c.allocated * mebibyte, live: c.live * mebibyte, held: c.held * mebibyte}
		if got := worthTrimming(state{}, now, c.floor*mebibyte); got != c.want {
			t.Errorf("%s: got %t", c.name, got)
		}
	}
}
