// Command notices writes the licences, and a bill of materials, of everything that is linked
// into the given executables. It runs in the checkout that they were built from.
package main

import (
	"bufio"
	"bytes"
	"errors"
	"flag"
	"fmt"
	"io"
	"log"
	"maps"
	"os"
	"path/filepath"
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
	// title names it with its version.
	title         string
	name, version string
	// kind is its type in a package URL, or empty if it is from no known package.
	kind string
	// distribution is a .deb's.
	distribution string
	// files holds the paths of its licences and notices, by the names to show.
	files map[string]string
}

func main() {
	log.SetFlags(0)
	compiler := flag.String("cc", "gcc", "the C compiler that has linked runc")
	version := flag.String("version", "", "raftup's version")
	out := flag.String("out", "", "the folder that gets NOTICES, bom.json and built-using")
	if flag.Parse(); *out == "" || flag.NArg() == 0 {
		log.Fatal("usage: notices -out FOLDER [-cc COMPILER] [-version VERSION] EXECUTABLE...")
	}
	if err := run(*compiler, *version, *out, flag.Args()); err != nil {
		log.Fatal(err)
	}
}

func run(compiler, version, out string, executables []string) error {
	modules, err := goModules(executables)
	if err != nil {
		return err
	}
	libraries, err := cLibraries(compiler)
	if err != nil {
		return err
	}
	works := slices.Concat(libraries, modules)
	var notices, bill bytes.Buffer
	if err := errors.Join(write(&notices, works), writeBill(&bill, version, works)); err != nil {
		return err
	}
	return errors.Join(
		os.WriteFile(filepath.Join(out, "built-using"), []byte(builtUsing(libraries)), 0o644),
		os.WriteFile(filepath.Join(out, "bom.json"), bill.Bytes(), 0o644),
		os.WriteFile(filepath.Join(out, "NOTICES"), notices.Bytes(), 0o644))
}

// write prints each distinct text once, under the names of all the files that hold it.
func write(to io.Writer, works []work) error {
	out := bufio.NewWriter(to)
	fmt.Fprint(out, preamble)
	var texts []string
	holders := map[string][]string{}
	for _, work := range works {
		fmt.Fprintln(out, "  "+work.title)
		for _, name := range slices.Sorted(maps.Keys(work.files)) {
			content, err := os.ReadFile(work.files[name])
			if err != nil {
				return err
			}
			text := strings.Trim(string(content), "\n")
			if holders[text] == nil {
				texts = append(texts, text)
			}
			holders[text] = append(holders[text], work.title+": "+name)
		}
	}
	rule := strings.Repeat("=", 80)
	for _, text := range texts {
		fmt.Fprintf(out, "\n%s\n%s\n%[1]s\n\n%[3]s\n", rule, strings.Join(holders[text], "\n"), text)
	}
	return out.Flush()
}
