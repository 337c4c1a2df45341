package printable

import "testing"

func TestLineKeepsJoinersAndNothingElseUnseen(t *testing.T) {
	for _, text := range []string{"می\u200cخواهم", "👩\u200d🔬", "🏳\ufe0f\u200d🌈", "ന്\u200d"} {
		if got := Line(text); got != text {
			t.Errorf("%+q became %+q", text, got)
		}
	}
	for text, want := range map[string]string{
		"ad\u200dmin": `ad\u200dmin`, "\u200cx": `\u200cx`, "é\u200d\u200d": "é\u200d" + `\u200d`,
		"م\u202eم": `م\u202eم`, "م\u2066\u200c": `م\u2066\u200c`, "م\u200f": `م\u200f`, "م\u200b": `م\u200b`, "é\x1b[0m\n": `é\x1b[0m\n`,
	} {
		if got := Line(text); got != want {
			t.Errorf("%+q became %+q, want %+q", text, got, want)
		}
	}
}
