package main

import (
	"os"
	"path/filepath"

	"raftup.dev/raftup/internal/upstream"
)

func main() {
	if run, found := upstream.Program(filepath.Base(os.Args[0])); found {
		os.Exit(run())
	}
}
