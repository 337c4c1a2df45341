package diskguard

import (
	"slices"
	"testing"

	"k8s.io/apimachinery/pkg/types"
)

func TestOnlyAPodThatTookTheGuardedRoomIsAFiller(t *testing.T) {
	const mebibyte = 1 << 20
	last := &sample{room: 560 * mebibyte, pods: map[types.UID]writer{"old": {written: 9000 * mebibyte}, "fast": {written: 10 * mebibyte}}}
	for name, c := range map[string]struct {
		room, fast int64
		want       []types.UID
	}{
		"it took the room":        {room: 500, fast: 70, want: []types.UID{"fast"}},
		"there is still room":     {room: 520, fast: 50},
		"the host's programs did": {room: 300, fast: 30},
		"it rewrites what it has": {room: 560, fast: 900},
	} {
		now := &sample{room: c.room * mebibyte, pods: map[types.UID]writer{"old": {written: 9001 * mebibyte}, "fast": {written: c.fast * mebibyte}}}
		if got := now.fillersSince(last); !slices.Equal(got, c.want) {
			t.Errorf("%s: got %v", name, got)
		}
	}
}
