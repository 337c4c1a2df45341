package main

import (
	"debug/buildinfo"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

// goItself stands for the standard library.
const goItself = "Go"

// goPackage is the part of go list's output that matters here.
type goPackage struct {
	Dir      string
	Standard bool
	Module   *goModule
}

type goModule struct {
	Path, Version, Dir string
	Replace            *goModule
}

// goModules finds the modules that the executables link, and Go's own library.
func goModules(executables []string) ([]work, error) {
	goRoot, err := output(exec.Command("go", "env", "GOROOT"))
	if err != nil {
		return nil, err
	}
	works := map[string]work{}
	for _, executable := range executables {
		built, err := buildinfo.ReadFile(executable)
		if err != nil {
			return nil, err
		}
		packages, err := linkedPackages(built)
		if err != nil {
			return nil, fmt.Errorf("list the packages of %s: %w", executable, err)
		}
		for _, linked := range packages {
			module := linked.Module
			if linked.Standard {
				module = &goModule{Path: goItself, Version: built.GoVersion, Dir: goRoot}
			} else if module.Replace != nil {
				module = module.Replace
			}
			if module.Version == "" {
				continue // It is in this checkout.
			}
			name := module.Path + " " + module.Version
			if _, known := works[name]; !known {
				works[name] = work{title: name, name: module.Path, version: module.Version, kind: "golang", files: map[string]string{}}
			}
			if err := works[name].addFiles(module.Dir, linked.Dir); err != nil {
				return nil, err
			}
		}
	}
	var sorted []work
	for _, name := range slices.Sorted(maps.Keys(works)) {
		if len(works[name].files) == 0 {
			return nil, fmt.Errorf("%s has no licence file: find out whether it may be shipped", name)
		}
		sorted = append(sorted, works[name])
	}
	return sorted, nil
}

// linkedPackages asks with the executable's own build settings, which decide what it imports.
func linkedPackages(built *buildinfo.BuildInfo) ([]goPackage, error) {
	list := exec.Command("go", "list", "-deps", "-json=Dir,Standard,Module")
	for _, setting := range built.Settings {
		switch setting.Key {
		case "-tags":
			list.Args = append(list.Args, "-tags="+setting.Value)
		case "CGO_ENABLED", "GOARCH":
			list.Env = append(list.Environ(), setting.Key+"="+setting.Value)
		}
	}
	list.Args = append(list.Args, built.Path)
	printed, err := output(list)
	if err != nil {
		return nil, err
	}
	var packages []goPackage
	for decoder := json.NewDecoder(strings.NewReader(printed)); decoder.More(); {
		var next goPackage
		if err := decoder.Decode(&next); err != nil {
			return nil, err
		}
		packages = append(packages, next)
	}
	return packages, nil
}

var legalName = regexp.MustCompile(`(?i)^(\w+-)?(un)?(licen[cs]es?|copying|copyright|notices?|patents)([-_.].*)?$`)

// addFiles looks in a package's folder and those above it, since code that a module has copied in keeps its own licence.
func (w work) addFiles(root, dir string) error {
	relative, err := filepath.Rel(root, dir)
	if err != nil || !filepath.IsLocal(relative) {
		return fmt.Errorf("the package in %s is outside its module, %s", dir, root)
	}
	for ; ; relative = filepath.Dir(relative) {
		entries, err := os.ReadDir(filepath.Join(root, relative))
		if err != nil {
			return err
		}
		for _, entry := range entries {
			name := filepath.Join(relative, entry.Name())
			if entry.Type().IsRegular() && legalName.MatchString(entry.Name()) && !slices.Contains([]string{".go", ".sh"}, filepath.Ext(name)) {
				w.files[name] = filepath.Join(root, name)
			}
		}
		if relative == "." {
			return nil
		}
	}
}

func output(cmd *exec.Cmd) (string, error) {
	printed, err := cmd.Output()
	if failed, ran := errors.AsType[*exec.ExitError](err); ran {
		err = fmt.Errorf("%s: %w: %s", cmd, err, failed.Stderr)
	}
	return strings.TrimSpace(string(printed)), err
}
