package thread

import (
	"errors"
	"testing"

	"golang.org/x/sys/unix"
)

func TestWorkNeverGetsTheMainThread(t *testing.T) {
	for range 2000 {
		if err := Run(func() error {
			if unix.Gettid() == unix.Getpid() {
				return errors.New("it runs on the main thread")
			}
			return nil
		}); err != nil {
			t.Fatal(err)
		}
	}
}
