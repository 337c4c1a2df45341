package main

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"strings"
)

// cLibraries describes what gcc links into runc. Their licences are the system's files.
func cLibraries() ([]work, error) {
	var works []work
	for _, library := range []struct{ archive, licence string }{
		{"libseccomp.a", "LGPL-2.1"},
		{"libc.a", "LGPL-2.1"},
		// The exception that frees linked programs from the GPL is in its copyright file.
		{"libgcc.a", "GPL-3"},
	} {
		path, err := output(exec.Command("gcc", "-print-file-name="+library.archive))
		if err != nil {
			return nil, err
		}
		owner, err := output(exec.Command("dpkg-query", "--search", filepath.Clean(path)))
		if err != nil {
			// Enough for make install. make dist refuses to run on such a system.
			works = append(works, work{name: fmt.Sprintf("%s of the system that built this, under %s: see its package", library.archive, library.licence)})
			continue
		}
		installed, _, _ := strings.Cut(owner, ": ")
		source, err := output(exec.Command("dpkg-query", "--show", "--showformat=${source:Package} ${source:Version}", installed))
		if err != nil {
			return nil, err
		}
		name, _, _ := strings.Cut(installed, ":")
		works = append(works, work{
			name: fmt.Sprintf("%s (%s, from the source package of that name and version)", source, library.archive),
			files: map[string]string{
				"copyright":     filepath.Join("/usr/share/doc", name, "copyright"),
				library.licence: filepath.Join("/usr/share/common-licenses", library.licence),
			},
		})
	}
	return works, nil
}
