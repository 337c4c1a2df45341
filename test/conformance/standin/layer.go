package standin

import (
	"archive/tar"
	"bytes"
	"errors"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path"
	"slices"
	"strings"
)

// layer collects files by their path in the image. Its methods keep their errors for archive.
type layer struct {
	files map[string]file
	err   error
}

type file struct {
	mode    int64
	content []byte
	link    string
}

func newLayer() *layer { return &layer{files: map[string]file{}} }

func (l *layer) text(name, content string) *layer {
	l.files[name] = file{mode: 0o644, content: []byte(content)}
	return l
}

func (l *layer) folder(name string, mode int64) *layer {
	l.files[name+"/"] = file{mode: mode}
	return l
}

func (l *layer) link(name, target string) *layer {
	l.files[name] = file{mode: 0o777, link: target}
	return l
}

// copy adds a file of this machine.
func (l *layer) copy(name, source string, mode int64) *layer {
	content, err := os.ReadFile(source)
	l.files[name], l.err = file{mode: mode, content: content}, errors.Join(l.err, err)
	return l
}

// program adds a program of this machine, with the libraries that it loads.
func (l *layer) program(name, command string) *layer {
	source, err := exec.LookPath(command)
	if err != nil {
		// Daemons are not on every PATH.
		source = "/usr/sbin/" + command
	}
	libraries, err := exec.Command("ldd", source).Output()
	if err != nil {
		l.err = errors.Join(l.err, fmt.Errorf("list the libraries of %s, which `scripts/need test` installs: %w", command, err))
	}
	for word := range strings.FieldsSeq(string(libraries)) {
		if library, isPath := strings.CutPrefix(word, "/"); isPath {
			l.copy(library, word, 0o755)
		}
	}
	return l.copy(name, source, 0o755)
}

// busybox adds this machine's static busybox, with a link for each of its commands.
func (l *layer) busybox() *layer {
	list := exec.Command("busybox", "--list")
	commands, err := list.Output()
	l.err = errors.Join(l.err, err)
	for command := range strings.FieldsSeq(string(commands)) {
		l.link("bin/"+command, "busybox")
	}
	return l.copy("bin/busybox", list.Path, 0o755)
}

// archive is the layer as a tar file, with every folder before what it holds.
func (l *layer) archive() ([]byte, error) {
	for _, name := range slices.Collect(maps.Keys(l.files)) {
		for parent := path.Dir(path.Clean(name)); parent != "."; parent = path.Dir(parent) {
			if _, listed := l.files[parent+"/"]; !listed {
				l.folder(parent, 0o755)
			}
		}
	}
	var archive bytes.Buffer
	writer := tar.NewWriter(&archive)
	for _, name := range slices.Sorted(maps.Keys(l.files)) {
		file := l.files[name]
		header := &tar.Header{Name: name, Mode: file.mode, Size: int64(len(file.content)), Linkname: file.link}
		if file.link != "" {
			header.Typeflag = tar.TypeSymlink
		}
		if err := writer.WriteHeader(header); err != nil {
			return nil, err
		}
		if _, err := writer.Write(file.content); err != nil {
			return nil, err
		}
	}
	err := errors.Join(l.err, writer.Close())
	return archive.Bytes(), err
}
