package backup

import (
	"archive/zip"
	"bytes"
	"encoding/json"
	"errors"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"raftup.dev/raftup/internal/linux/disk"
	"raftup.dev/raftup/internal/state/home"
	"raftup.dev/raftup/internal/state/spec"
)

func open(t *testing.T, content []byte) (*Backup, error) {
	path := filepath.Join(t.TempDir(), "backup")
	must(t, os.WriteFile(path, content, 0o600))
	file, err := os.Open(path)
	must(t, err)
	t.Cleanup(func() { file.Close() })
	return Open(file)
}

func saved(t *testing.T) []byte {
	path, err := add(t, Daily, newCluster(t, database()))
	must(t, err)
	content, err := os.ReadFile(path)
	must(t, err)
	if info, _ := os.Stat(path); info.Mode() != 0o600 {
		t.Errorf("a backup has the mode %s", info.Mode())
	}
	return content
}

func zipped(t testing.TB, parts map[string][]byte) []byte {
	var file bytes.Buffer
	archive := zip.NewWriter(&file)
	for name, content := range parts {
		part, err := archive.Create(name)
		must(t, err)
		_, err = part.Write(content)
		must(t, err)
	}
	must(t, archive.Close())
	return file.Bytes()
}

func TestABackupReadsBack(t *testing.T) {
	backup, err := open(t, saved(t))
	must(t, err)
	if backup.Cluster.Name != "rack" || backup.Cluster.Machine("gpu-01") == nil {
		t.Errorf("its cluster is %+v", backup.Cluster)
	}
	if got, want := slices.Sorted(maps.Keys(backup.Files)), []string{AuthorityFile, "tunnel-key.json"}; !slices.Equal(got, want) {
		t.Errorf("it has the files %q, want %q", got, want)
	}
	var copied bytes.Buffer
	if must(t, backup.CopyDatabase(&copied)); !bytes.Equal(copied.Bytes(), database()) {
		t.Error("its database is another")
	}
}

func TestACutFileIsRefused(t *testing.T) {
	whole := saved(t)
	for length := len(whole) - 1; length >= 0; length -= 23 {
		if _, err := open(t, whole[:length]); err == nil {
			t.Errorf("%d of %d bytes pass", length, len(whole))
		}
	}
}

func TestAForeignFileIsRefused(t *testing.T) {
	good, err := open(t, saved(t))
	must(t, err)
	changed := func(snapshot []byte, change func(*Manifest)) []byte {
		manifest := good.Manifest
		manifest.Files = maps.Clone(manifest.Files)
		change(&manifest)
		text, err := json.Marshal(manifest)
		must(t, err)
		return zipped(t, map[string][]byte{manifestName: text, databaseName: snapshot})
	}
	for want, content := range map[string][]byte{
		"not from `raftup backup save`": []byte("some notes"),
		"it has no backup.json":         zipped(t, map[string][]byte{"notes": nil}),
		"backup.json is damaged":        zipped(t, map[string][]byte{manifestName: []byte("{")}),
		"does not match its checksum":   changed(database()[1:], func(*Manifest) {}),
		"its database is damaged":       changed(nil, func(*Manifest) {}),
		"lacks the cluster's keys":      changed(database(), func(m *Manifest) { delete(m.Files, AuthorityFile) }),
		"is not part of a cluster":      changed(database(), func(m *Manifest) { m.Files["authority/../../other"] = nil }),
		"cannot name a cluster":         changed(database(), func(m *Manifest) { m.Cluster.Name = "../other" }),
	} {
		if _, err := open(t, content); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got the error %v, want %q", err, want)
		}
	}
	for _, raise := range []func(*Manifest){func(m *Manifest) { m.FormatVersion++ }, func(m *Manifest) { m.Cluster.FormatVersion = spec.FormatVersion + 1 }} {
		if _, err := open(t, changed(database(), raise)); !errors.As(err, new(*disk.NewerFormatError)) {
			t.Errorf("a newer format gives %v", err)
		}
	}
}

func TestASeriesDropsItsOldestOnlyForAGoodBackup(t *testing.T) {
	earlier := []string{".before-upgrade-leftover", "before-upgrade-1", "before-upgrade-2", "before-upgrade-3", "daily-1"}
	for good, snapshot := range map[bool][]byte{true: database(), false: database()[:50_000]} {
		folder, want := newCluster(t, snapshot), earlier
		for _, name := range earlier {
			must(t, disk.WriteFile(filepath.Join(folder.BackupsDir(), name), nil, 0o600))
		}
		added, err := add(t, BeforeUpgrade, folder)
		if (err == nil) != good {
			t.Fatalf("error = %v", err)
		} else if good {
			want = slices.Sorted(slices.Values(append([]string{filepath.Base(added)}, earlier[2:]...)))
		}
		var got []string
		entries, _ := os.ReadDir(folder.BackupsDir())
		for _, entry := range entries {
			got = append(got, entry.Name())
		}
		if !slices.Equal(got, want) {
			t.Errorf("the folder holds %q, want %q", got, want)
		}
	}
}

func add(t *testing.T, series Series, folder home.Cluster) (string, error) {
	return series.Add(folder, func(file *os.File) error { return Save(t.Context(), folder, file) })
}
