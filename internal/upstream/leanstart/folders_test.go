package leanstart

import (
	"go/build"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

func repositoryRoot(t *testing.T) string {
	dir, _ := os.Getwd()
	for ; dir != "/"; dir = filepath.Dir(dir) {
		if manifest, _ := os.ReadFile(filepath.Join(dir, "go.mod")); strings.Contains(string(manifest), "module "+strings.TrimSuffix(module, "/")+"\n") {
			return dir
		}
	}
	t.Fatalf("no folder above the test holds the module %s", module)
	return ""
}

// listedByMake returns the folders whose imports make puts into the list.
func listedByMake(t *testing.T, root string) (dirs []string) {
	makefile, err := os.ReadFile(filepath.Join(root, "Makefile"))
	if err != nil {
		t.Fatal(err)
	}
	for word := range strings.FieldsSeq(regexp.MustCompile(`go list .*\$\(IMPORTS\)`).FindString(string(makefile))) {
		if dir, isDir := strings.CutPrefix(word, "./"); isDir {
			dirs = append(dirs, dir)
		}
	}
	return dirs
}

func TestNamedPackagesExist(t *testing.T) {
	root := repositoryRoot(t)
	for _, dir := range append(mainUses(), mainDir, cliDir, upstreamDir, programsDir+"kubelet") {
		if _, err := build.ImportDir(filepath.Join(root, dir), 0); err != nil {
			t.Errorf("needs.go names %s, which is no package: %v", dir, err)
		}
	}
}

func TestMakeListsTheNamedPackages(t *testing.T) {
	named, listed := append(mainUses(), mainDir, cliDir, programsDir+"*/"), listedByMake(t, repositoryRoot(t))
	if !slices.Equal(slices.Sorted(slices.Values(named)), slices.Sorted(slices.Values(listed))) {
		t.Errorf("needs.go names %q, and the Makefile lists %q", named, listed)
	}
}

func TestAllThatMainImportsIsNamed(t *testing.T) {
	main, err := build.ImportDir(filepath.Join(repositoryRoot(t), mainDir), 0)
	if err != nil {
		t.Fatal(err)
	}
	named := append(mainUses(), cliDir, upstreamDir)
	for _, path := range main.Imports {
		if host, _, _ := strings.Cut(path, "/"); strings.Contains(host, ".") && !slices.Contains(named, strings.TrimPrefix(path, module)) {
			t.Errorf("main imports %s, which some programs would leave uninitialised: add it to mainUses and to the Makefile", path)
		}
	}
}
