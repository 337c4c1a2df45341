package cache

import (
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"golang.org/x/sys/unix"
)

// lockedFile stands for another process's running download.
func lockedFile(t *testing.T, path string, content []byte) *os.File {
	t.Helper()
	file, err := os.Create(path)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { file.Close() })
	if _, err := file.Write(content); err != nil {
		t.Fatal(err)
	}
	if err := unix.Flock(int(file.Fd()), unix.LOCK_EX); err != nil {
		t.Fatal(err)
	}
	return file
}

func TestPrune(t *testing.T) {
	now := time.Now()
	small := StandingLimits(now)
	small.Size = 5
	for name, test := range map[string]struct {
		limits Limits
		want   []string
	}{
		"by age":             {StandingLimits(now), []string{"day", "minute", "week"}},
		"by size":            {Limits{Size: 35}, []string{"day", "minute"}},
		"spares recent uses": {small, []string{"minute"}},
		"everything":         {Limits{}, nil},
	} {
		t.Run(name, func(t *testing.T) {
			dir := t.TempDir()
			public := string(New(Config{Dir: dir}).public())
			if err := os.MkdirAll(public, 0o700); err != nil {
				t.Fatal(err)
			}
			day := 24 * time.Hour
			for name, age := range map[string]time.Duration{"minute": time.Minute, "dead.partial": 2 * time.Hour, "day": day, "week": 7 * day, "year": 365 * day} {
				path := filepath.Join(public, name)
				lockedFile(t, path, make([]byte, 10)).Close()
				if err := os.Chtimes(path, now, now.Add(-age)); err != nil {
					t.Fatal(err)
				}
			}
			pruned, err := Prune(dir, test.limits)
			var left []string
			entries, _ := os.ReadDir(public)
			for _, entry := range entries {
				left = append(left, entry.Name())
			}
			kept := int64(10 * len(test.want))
			if err != nil || !slices.Equal(left, test.want) || pruned != (Pruned{Removed: 50 - kept, Kept: kept}) {
				t.Errorf("left %v, reported %+v, %v; want %v", left, pruned, err, test.want)
			}
		})
	}
}
