package record

import (
	"context"
	"io/fs"
	"os"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"raftup.dev/raftup/internal/auth/identity"
)

// Copy reads a control plane's record again whenever its file has been replaced.
type Copy struct {
	Dir identity.AuthorityDir

	mu     sync.Mutex
	file   fs.FileInfo
	record Record
}

// Read returns the last record that could be read, even with an error.
func (c *Copy) Read() (Record, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	file, err := os.Stat(File(c.Dir))
	if err != nil || c.file != nil && os.SameFile(file, c.file) && file.ModTime().Equal(c.file.ModTime()) {
		return c.record, err
	}
	stored, err := Load(c.Dir)
	if err == nil {
		c.file, c.record = file, stored
	}
	return c.record, err
}

// Last is Read for a caller that has read it once.
func (c *Copy) Last() Record {
	last, _ := c.Read() // Its writer mends it.
	return last
}

// Await returns true once the record has another serial, and false if ctx ends first.
func (c *Copy) Await(ctx context.Context, serial int64) bool {
	return wait.PollUntilContextCancel(ctx, time.Second, true, func(context.Context) (bool, error) { return c.Last().Serial != serial, nil }) == nil
}
