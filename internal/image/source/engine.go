package source

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"time"

	"raftup.dev/raftup/internal/image/store"
	"raftup.dev/raftup/internal/linux/caller"
)

// engineTimeout ends the wait for a daemon that does not answer.
const engineTimeout = 30 * time.Second

// heldImage is an image in the store of Docker or podman. They are asked
// through their own commands, which know the user's contexts and connections.
type heldImage struct {
	engine  Origin
	command func(ctx context.Context, name string, args ...string) *exec.Cmd
	id      string
	// name is empty if the user gave an ID.
	name string
}

// findInEngine asks as the user behind sudo, and then as root, whose store `sudo podman build` fills.
func findInEngine(ctx context.Context, engine Origin, argument string) (heldImage, error) {
	user := caller.Current()
	held := heldImage{engine: engine, command: user.Command, name: argument}
	err := held.inspect(ctx)
	if err != nil && user.UID != os.Geteuid() {
		if held.command = exec.CommandContext; held.inspect(ctx) == nil {
			return held, nil
		}
	}
	return held, err
}

func (h *heldImage) inspect(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, engineTimeout)
	defer cancel()
	output, err := h.start(ctx, "image", "inspect", "--format", "{{.Id}}", "--", h.name)
	if err != nil {
		return err
	}
	defer output.Close()
	id, err := io.ReadAll(io.LimitReader(output, 1024))
	if ctx.Err() != nil {
		return fmt.Errorf("%s: no answer within %s", h.engine, engineTimeout)
	} else if err != nil {
		return err
	}
	h.id = strings.TrimSpace(string(id))
	if strings.HasPrefix(strings.TrimPrefix(h.id, "sha256:"), strings.TrimPrefix(h.name, "sha256:")) && len(h.name) >= shortIDLength {
		h.name = ""
	}
	return nil
}

// shortIDLength is how much of an ID `docker images` shows.
const shortIDLength = 12

func (h *heldImage) start(ctx context.Context, args ...string) (io.ReadCloser, error) {
	cmd := h.command(ctx, string(h.engine), args...)
	// The user may have no access to root's working folder.
	cmd.Dir, cmd.WaitDelay = "/", time.Second
	return startProgram(cmd)
}

// readEngine saves by ID, since `docker save app` would bring every tag of app.
// The image gets the name as typed, not podman's localhost/app.
func (r *Reader) readEngine(ctx context.Context, held heldImage) ([]store.Image, error) {
	archive, err := held.start(ctx, "save", "--", held.id)
	if err != nil {
		return nil, err
	}
	defer archive.Close()
	images, err := r.readStream(ctx, archive, "")
	if failure, failed := errors.AsType[*programError](err); failed {
		return nil, failure
	} else if err != nil {
		return nil, err
	}
	images[0].Name = held.name
	return images[:1], nil
}
