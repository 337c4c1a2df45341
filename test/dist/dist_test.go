// Package dist tests what `make dist` and `make install` give to users. `make test-dist` runs it.
package dist

import (
	"debug/buildinfo"
	"debug/elf"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/CycloneDX/cyclonedx-go"

	"raftup.dev/raftup/test/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

func run(program string, args ...string) harness.Result {
	return harness.Run(exec.Command(program, args...))
}

// released finds the one file of the release that matches.
func released(t *testing.T, pattern string) string {
	t.Helper()
	paths, err := filepath.Glob(filepath.Join(harness.Root(), "bin", "dist", pattern))
	if err != nil || len(paths) != 1 {
		t.Fatalf("want one %s in bin/dist, but found %v: run `make test-dist`", pattern, paths)
	}
	return paths[0]
}

// newFolder has a name that a careless script would split or expand.
func newFolder(t *testing.T) string {
	dir, err := os.MkdirTemp(harness.Scratch(), "it's a $folder ")
	harness.Must(t, errors.Join(err, os.Chmod(dir, 0o755)))
	return dir
}

// filesIn lists each file's path and mode.
func filesIn(t *testing.T, dir string) []string {
	listing := run("find", dir, "-not", "-type", "d", "-printf", "%P:%m\n").OK(t)
	return slices.Sorted(strings.FieldsSeq(listing))
}

func unpackTarball(t *testing.T) (prefix string) {
	prefix = newFolder(t)
	run("tar", "-xf", released(t, "*.tar.gz"), "-C", prefix, "--strip-components=1", "--no-overwrite-dir").OK(t)
	return prefix
}

func TestChecksumsCoverEveryFile(t *testing.T) {
	check := exec.Command("sha256sum", "--check", "--strict", "SHA256SUMS")
	check.Dir = filepath.Dir(released(t, "SHA256SUMS"))
	passed := harness.Run(check).OK(t)
	for _, file := range filesIn(t, check.Dir) {
		if name, _, _ := strings.Cut(file, ":"); name != "SHA256SUMS" {
			harness.Must(t, harness.Contains(passed, name+": OK"))
		}
	}
}

func TestTarball(t *testing.T) {
	prefix := unpackTarball(t)
	executable, share := filepath.Join(prefix, "bin", "raftup"), filepath.Join(prefix, "share")
	run("cmp", executable, released(t, "raftup-*-linux-*[^z]")).OK(t)
	helpers, err := filepath.Glob(filepath.Join(harness.Root(), "bin", "helpers", "*"))
	harness.Must(t, err)
	programs := append(helpers, executable)

	t.Run("static", func(t *testing.T) {
		for _, path := range programs {
			program, err := elf.Open(path)
			harness.Must(t, err)
			if slices.ContainsFunc(program.Progs, func(segment *elf.Prog) bool { return segment.Type == elf.PT_INTERP }) {
				t.Errorf("%s needs a dynamic loader", path)
			}
			program.Close()
		}
	})

	t.Run("notices", func(t *testing.T) {
		notices, err := os.ReadFile(filepath.Join(share, "doc", "raftup", "NOTICES"))
		harness.Must(t, err)
		wanted := []string{"libseccomp.a", "libc.a", "GNU LESSER GENERAL PUBLIC LICENSE", "GCC RUNTIME LIBRARY EXCEPTION", "Mozilla Public License"}
		for _, path := range programs {
			built, err := buildinfo.ReadFile(path)
			harness.Must(t, err)
			wanted = append(wanted, "\nGo "+built.GoVersion+": LICENSE")
			for _, module := range append(built.Deps, &built.Main) {
				if module.Replace != nil {
					module = module.Replace
				}
				if !strings.HasPrefix(module.Path, "raftup.dev/") && !strings.HasPrefix(module.Path, "./") {
					wanted = append(wanted, fmt.Sprintf("\n%s %s: ", module.Path, module.Version))
				}
			}
		}
		for _, text := range wanted {
			if !strings.Contains(string(notices), text) {
				t.Errorf("NOTICES lacks %q", text)
			}
		}
	})

	t.Run("bill of materials", func(t *testing.T) {
		file, err := os.Open(filepath.Join(share, "doc", "raftup", "bom.json"))
		harness.Must(t, err)
		defer file.Close()
		var bill cyclonedx.BOM
		harness.Must(t, cyclonedx.NewBOMDecoder(file, cyclonedx.BOMFileFormatJSON).Decode(&bill))
		for _, name := range []string{"k8s.io/kubernetes", "github.com/opencontainers/runc", "libseccomp", "glibc", "Go"} {
			if !slices.ContainsFunc(*bill.Components, func(part cyclonedx.Component) bool { return part.Name == name && part.PackageURL != "" }) {
				t.Errorf("it lacks %s", name)
			}
		}
	})

	t.Run("man page", func(t *testing.T) {
		page := run("man", "--warnings", "--manpath", filepath.Join(share, "man"), "raftup")
		for _, text := range []string{"raftup node add", "--workers N", "RAFTUP_HOME"} {
			harness.Must(t, harness.Contains(page.OK(t), text))
		}
		if page.Stderr != "" {
			t.Error(page.Stderr)
		}
	})

	t.Run("completions", func(t *testing.T) {
		t.Setenv("PATH", filepath.Dir(executable)+":"+os.Getenv("PATH"))
		t.Setenv("HOME", t.TempDir())
		t.Setenv("SHARE", share)
		t.Setenv("XDG_DATA_DIRS", share)
		for shell, script := range map[string]string{
			"bash": `. /usr/share/bash-completion/bash_completion; . "$SHARE/bash-completion/completions/raftup"
				COMP_LINE='raftup load-i' COMP_POINT=13 COMP_WORDS=(raftup load-i) COMP_CWORD=1; __start_raftup; echo "${COMPREPLY[@]}"`,
			"zsh": `fpath+=("$SHARE/zsh/site-functions"); autoload -U compinit; compinit -uD
				_describe() { print -rl -- $completions }; words=(raftup load-i) CURRENT=2; $_comps[raftup]`,
			"fish": `complete --do-complete 'raftup load-i'`,
		} {
			if result := run(shell, "-c", script); !strings.Contains(result.Stdout, "load-image") {
				t.Errorf("%s does not complete a command: %s", shell, result)
			}
		}
	})
}
