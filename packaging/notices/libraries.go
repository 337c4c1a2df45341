package main

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
)

// cLibraries describes what the compiler links into runc. Their licences are the system's files.
func cLibraries(compiler string) ([]work, error) {
	distribution, err := output(exec.Command("sh", "-c", `. /etc/os-release && echo "$ID"`))
	if err != nil {
		return nil, err
	}
	var works []work
	for _, library := range []struct{ compiler, archive, licence string }{
		// Another architecture's is from the same source as this machine's.
		{"gcc", "libseccomp.a", "LGPL-2.1"},
		{compiler, "libc.a", "LGPL-2.1"},
		// The exception that frees linked programs from the GPL is in its copyright file.
		{compiler, "libgcc.a", "GPL-3"},
	} {
		path, err := output(exec.Command(library.compiler, "-print-file-name="+library.archive))
		if err != nil {
			return nil, err
		}
		owner, err := output(exec.Command("dpkg-query", "--search", filepath.Clean(path)))
		if err != nil {
			// Enough for make install. make dist refuses to run on such a system.
			works = append(works, work{name: library.archive, title: fmt.Sprintf("%s of the system that built this, under %s: see its package", library.archive, library.licence)})
			continue
		}
		installed, _, _ := strings.Cut(owner, ": ")
		source, version, err := sourceOf(installed)
		if err != nil {
			return nil, err
		}
		name, _, _ := strings.Cut(installed, ":")
		works = append(works, work{
			title: fmt.Sprintf("%s %s (%s, from the source package of that name and version)", source, version, library.archive),
			name:  source, version: version, kind: "deb", distribution: distribution,
			files: map[string]string{
				"copyright":     filepath.Join("/usr/share/doc", name, "copyright"),
				library.licence: filepath.Join("/usr/share/common-licenses", library.licence),
			},
		})
	}
	return works, nil
}

// A cross compiler's packages have only packaging for their source, and name the library's own as one that they were built with.
var librarySource = regexp.MustCompile(`\b(glibc|gcc-\d+) \(= ([^)]+)\)`)

func sourceOf(installed string) (name, version string, err error) {
	fields, err := output(exec.Command("dpkg-query", "--show", "--showformat=${source:Package} ${source:Version} ${Built-Using}", installed))
	if err != nil {
		return "", "", err
	} else if found := librarySource.FindStringSubmatch(fields); found != nil && strings.Contains(installed, "-cross") {
		return found[1], found[2], nil
	}
	_, err = fmt.Sscan(fields, &name, &version)
	return name, version, err
}

// builtUsing is the value of that field in a .deb.
func builtUsing(libraries []work) string {
	var sources []string
	for _, library := range libraries {
		sources = append(sources, fmt.Sprintf("%s (= %s)", library.name, library.version))
	}
	return strings.Join(sources, ", ")
}
