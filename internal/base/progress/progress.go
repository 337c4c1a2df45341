// Package progress tells the user what a workflow is doing: live on a
// terminal, and as plain lines elsewhere.
package progress

import (
	"context"
	"fmt"
	"io"
	"os"
	"sync"
	"time"

	"golang.org/x/term"
)

// Reporter shows one step at a time.
type Reporter struct {
	// OnStep, if set, is told of each titled step as it ends.
	OnStep func(title string, began time.Time)

	out io.Writer
	// width is the terminal's, or 0 where lines cannot be redrawn.
	width int

	mu     sync.Mutex
	title  string
	detail string
	frame  int
}

// New returns a Reporter that writes to out.
func New(out io.Writer) *Reporter {
	reporter := &Reporter{out: out}
	if file, ok := out.(*os.File); ok && os.Getenv("TERM") != "dumb" {
		if width, _, err := term.GetSize(int(file.Fd())); err == nil {
			reporter.width = width
		}
	}
	return reporter
}

// Step is one titled part of a workflow. A step with no title is not shown.
type Step struct {
	Title string
	Run   func(context.Context) error
}

// Run runs steps in order, and stops at the first that fails.
func (r *Reporter) Run(ctx context.Context, steps ...Step) error {
	for _, step := range steps {
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		if err := r.run(ctx, step); err != nil {
			return err
		}
	}
	return nil
}

func (r *Reporter) run(ctx context.Context, step Step) error {
	if step.Title == "" {
		return step.Run(ctx)
	}
	began := time.Now()
	if r.OnStep != nil {
		defer r.OnStep(step.Title, began)
	}
	r.update(func() { r.title, r.detail = step.Title, "" })
	if r.width == 0 {
		r.Printf("%s ...", step.Title)
		return step.Run(ctx)
	}
	stop := r.animate()
	err := step.Run(ctx)
	stop()
	r.update(func() { r.title = "" })
	mark := "✓"
	if err != nil {
		mark = "✗"
	}
	r.Printf("%s %s (%.1fs)", mark, step.Title, time.Since(began).Seconds())
	return err
}

func (r *Reporter) animate() (stop func()) {
	done := make(chan struct{})
	go func() {
		for ticks := time.Tick(100 * time.Millisecond); ; {
			select {
			case <-done:
				return
			case <-ticks:
				r.update(func() { r.frame++ })
			}
		}
	}()
	return func() { close(done) }
}

// Detail shows how far the current step has come, on a terminal only.
func (r *Reporter) Detail(format string, args ...any) {
	r.update(func() { r.detail = fmt.Sprintf(format, args...) })
}

// Printf writes a line that stays.
func (r *Reporter) Printf(format string, args ...any) {
	r.update(func() { fmt.Fprintf(r.out, format+"\n", args...) })
}

// Warnf writes a warning.
func (r *Reporter) Warnf(format string, args ...any) { r.Printf("warning: "+format, args...) }

// update clears the live line, makes a change and draws the line again.
func (r *Reporter) update(change func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.width > 0 && r.title != "" {
		fmt.Fprint(r.out, "\r\x1b[K")
	}
	change()
	if r.width > 0 && r.title != "" {
		frames := []rune("⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏")
		line := []rune(fmt.Sprintf("%c %s %s", frames[r.frame%len(frames)], r.title, r.detail))
		// A line that wraps could not be cleared.
		fmt.Fprint(r.out, string(line[:min(len(line), r.width-1)]))
	}
}
