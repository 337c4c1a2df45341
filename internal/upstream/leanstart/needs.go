// Package leanstart gives each program in the executable the start that it would
// have in an executable of its own: only the packages that it imports are
// initialised. Go would otherwise initialise those of all twelve, at a cost of
// about 70 ms and 8 MiB in each of a cluster's processes.
//
// It acts only in a build by make, which lists the imports anew each time, and
// only with a Go release whose start-up it has been checked against.
package leanstart

import (
	"slices"
	"strings"
)

// A folder that is named here and has moved would leave packages uninitialised, so a test looks for each.
const (
	module      = "raftup.dev/raftup/"
	mainDir     = "cmd/raftup"
	cliDir      = "internal/cli"
	upstreamDir = "internal/upstream"
	programsDir = upstreamDir + "/programs/"
)

// needless spends 65 ms of its initialisation on the hash of a dummy password, and does nothing else. raftup's registry has no passwords.
const needless = "github.com/olareg/olareg/config"

// mainUses lists what main itself uses, whichever program it runs.
func mainUses() []string {
	return []string{"internal/upstream/heap", "internal/linux/process", "internal/upstream/leanstart"}
}

// needs holds sorted import paths.
type needs struct {
	linked []string
	used   [][]string
}

// needsOf reads make's list, whose lines are a package and all that it imports.
func needsOf(list, program string) needs {
	lines := map[string]string{}
	for line := range strings.Lines(list) {
		root, imports, _ := strings.Cut(line, " ")
		lines[strings.TrimPrefix(root, module)] = imports
	}
	own := programsDir + program
	if _, isUpstream := lines[own]; !isUpstream {
		own = cliDir
	}
	n := needs{linked: strings.Fields(lines[mainDir])}
	for _, root := range append(mainUses(), own) {
		n.used = append(n.used, strings.Fields(lines[root]), []string{module + root})
	}
	return n
}

// unused reports whether an init function is certain to be another program's.
// The standard library's always run, since hashes and such register there.
func (n needs) unused(function string) bool {
	path, isInit := initialisedBy(function)
	if host, _, _ := strings.Cut(path, "/"); !isInit || !strings.Contains(host, ".") {
		return false
	}
	if path == needless {
		return true
	}
	holds := func(paths []string) bool {
		_, found := slices.BinarySearch(paths, path)
		return found
	}
	return holds(n.linked) && !slices.ContainsFunc(n.used, holds)
}

// initialisedBy finds the package in a name such as gopkg.in/yaml%2ev3.init.0.
func initialisedBy(function string) (path string, isInit bool) {
	path, isInit = strings.CutSuffix(strings.TrimRight(function, ".0123456789"), ".init")
	return strings.ReplaceAll(path, "%2e", "."), isInit
}
