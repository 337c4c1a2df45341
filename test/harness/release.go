package harness

import (
	"debug/elf"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"testing"
)

// NextRelease returns a copy of the executable that raftup takes for another release, since its build id differs.
func NextRelease(t testing.TB) string {
	t.Helper()
	dir, err := os.MkdirTemp(Scratch(), "release-")
	Must(t, errors.Join(err, os.Chmod(dir, 0o755)))
	path := filepath.Join(dir, "raftup")
	t.Cleanup(func() { Must(t, os.Remove(path)) })
	// Other processes write it, or else a child of this one could inherit it open, and keep it from being run.
	Run(exec.Command("install", Executable(), path)).OK(t)
	program, err := elf.Open(path)
	Must(t, err)
	defer program.Close()
	note := program.Section(".note.go.buildid")
	Run(exec.Command("sh", "-c", `printf '~' | dd of="$0" bs=1 seek="$1" conv=notrunc`, path, strconv.FormatUint(note.Offset+note.Size/2, 10))).OK(t)
	return path
}

// With has another executable run one of the harness's commands.
func With(executable string, cmd *exec.Cmd) *exec.Cmd {
	cmd.Path, cmd.Args[0] = executable, executable
	return cmd
}

// Kubernetes is the folder of upstream's programs of a version, such as 1.34.
func Kubernetes(t testing.TB, version string) string {
	t.Helper()
	dir := filepath.Join(Root(), "bin/kubernetes", version, "bin")
	if _, err := os.Stat(dir); err != nil {
		t.Fatalf("%v: run `make bin/kubernetes/%s`", err, version)
	}
	return dir
}
