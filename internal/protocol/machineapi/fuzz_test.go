package machineapi

import (
	"bytes"
	"context"
	"encoding/json"
	"io"
	"strings"
	"testing"

	"raftup.dev/raftup/test/fuzz"
)

// FuzzServe wants one answer for each line, up to the first that is no message.
func FuzzServe(f *testing.F) {
	all := Handlers{}
	Method[string, string]{"echo"}.Handle(all, func(_ context.Context, text string) (string, error) { return text, nil })
	fuzz.Check(f, 1000, []string{`{"method":"echo","body":"a\nb"}` + "\n" + `{"method":"other"}` + "\n" + `{"method":"echo","body":1}` + "\n"}, func(t *testing.T, input string) {
		var out bytes.Buffer
		err := Serve(t.Context(), strings.NewReader(input), &out, all)
		answers := NewStream(&out, io.Discard)
		if err := answers.AwaitGreeting(); err != nil {
			t.Fatal(err)
		}
		for line := range strings.Lines(input) {
			if json.Unmarshal([]byte(line), new(message)) != nil {
				if err == nil {
					t.Fatalf("%q has passed", line)
				}
				break
			}
			if answer, err := answers.receive(); err != nil || (answer.Error == "") == (answer.Body == nil) {
				t.Fatalf("%q gets %+v (%v)", line, answer, err)
			}
		}
		if answer, err := answers.receive(); err == nil {
			t.Fatalf("%+v answers nothing", answer)
		}
	})
}
