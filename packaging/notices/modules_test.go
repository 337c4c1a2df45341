package main

import (
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func TestOnlyLinkedCodeBringsItsNotices(t *testing.T) {
	root := t.TempDir()
	for name, text := range map[string]string{
		"LICENSE.txt": "same", "NOTICE": "notice", "SQLITE-LICENSE": "same", "license.go": "code", "README.md": "prose",
		"third_party/used/COPYING": "copied", "third_party/used/inner/code.go": "code", "third_party/unused/LICENSE": "unused",
	} {
		path := filepath.Join(root, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(path, []byte("the text: "+text), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	module := work{title: "example.com/module v1.0.0", files: map[string]string{}}
	if err := module.addFiles(root, filepath.Join(root, "third_party/used/inner")); err != nil {
		t.Fatal(err)
	}
	want := []string{"LICENSE.txt", "NOTICE", "SQLITE-LICENSE", "third_party/used/COPYING"}
	if got := slices.Sorted(maps.Keys(module.files)); !slices.Equal(got, want) {
		t.Errorf("found %v, want %v", got, want)
	}
	var printed strings.Builder
	if err := write(&printed, []work{module}); err != nil {
		t.Fatal(err)
	}
	for _, once := range append(want, "the text: same", "the text: notice", "the text: copied") {
		if count := strings.Count(printed.String(), ": "+strings.TrimPrefix(once, "the text: ")+"\n"); count != 1 {
			t.Errorf("%q is there %d times in:\n%s", once, count, &printed)
		}
	}
}
