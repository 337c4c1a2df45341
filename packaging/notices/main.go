// Command notices prints the licences and notices of everything that is linked
// into the given executables. It runs in the checkout that they were built from.
package main

import (
	"bufio"
	"fmt"
	"io"
	"log"
	"maps"
	"os"
	"slices"
	"strings"
)

const preamble = `raftup is under the Apache License 2.0, in the file beside this one.

Its executable holds the works below, linked in or embedded as helper programs.
None of them is modified. The source of a Go module, also of one under the
Mozilla Public License, is what "go mod download MODULE@VERSION" fetches.

The embedded runc is linked statically with libseccomp and the GNU C Library,
which are under the GNU Lesser General Public License 2.1, and with GCC's
run-time library. To use other builds of them, install those and run
"make clean all" in raftup's source.

`

// work is something that is linked in.
type work struct {
	// name includes the version.
	name string
	// files holds the paths of its licences and notices, by the names to show.
	files map[string]string
}

func main() {
	log.SetFlags(0)
	if len(os.Args) < 2 {
		log.Fatal("usage: notices EXECUTABLE...")
	}
	if err := run(os.Args[1:]); err != nil {
		log.Fatal(err)
	}
}

func run(executables []string) error {
	modules, err := goModules(executables)
	if err != nil {
		return err
	}
	libraries, err := cLibraries()
	if err != nil {
		return err
	}
	return write(os.Stdout, append(libraries, modules...))
}

// write prints each distinct text once, under the names of all the files that hold it.
func write(to io.Writer, works []work) error {
	out := bufio.NewWriter(to)
	fmt.Fprint(out, preamble)
	var texts []string
	holders := map[string][]string{}
	for _, work := range works {
		fmt.Fprintln(out, "  "+work.name)
		for _, name := range slices.Sorted(maps.Keys(work.files)) {
			content, err := os.ReadFile(work.files[name])
			if err != nil {
				return err
			}
			text := strings.Trim(string(content), "\n")
			if holders[text] == nil {
				texts = append(texts, text)
			}
			holders[text] = append(holders[text], work.name+": "+name)
		}
	}
	rule := strings.Repeat("=", 80)
	for _, text := range texts {
		fmt.Fprintf(out, "\n%s\n%s\n%[1]s\n\n%[3]s\n", rule, strings.Join(holders[text], "\n"), text)
	}
	return out.Flush()
}
