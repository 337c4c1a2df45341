package e2e

import (
	"bytes"
	"encoding/base64"
	"encoding/pem"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"raftup.dev/raftup/internal/state/home"
	"raftup.dev/raftup/internal/state/nodefs"
	"raftup.dev/raftup/test/harness"
)

// needles are pieces of real credentials, by what they are, each enough to know it by.
type needles map[string][]byte

// addPEM takes each key and each leaf certificate, as text and as bytes. An authority's certificate is public.
func (n needles) addPEM(t *testing.T, name string, content []byte) {
	t.Helper()
	if !bytes.Contains(content, []byte("-----BEGIN")) {
		t.Fatalf("%s holds no PEM", name)
	}
	for block, rest := pem.Decode(content); block != nil; block, rest = pem.Decode(rest) {
		lines := bytes.Split(pem.EncodeToMemory(block), []byte("\n"))
		if strings.HasSuffix(block.Type, "PRIVATE KEY") {
			n[name+", key"], n[name+", key's bytes"] = lines[1], block.Bytes[:60]
		} else if !strings.HasSuffix(name, "ca.pem") {
			n[name+", certificate"] = lines[len(lines)-4]
		}
	}
}

func (n needles) addToken(t *testing.T, name, token string) {
	t.Helper()
	parts := strings.Split(strings.TrimSpace(token), ".")
	if len(parts) != 3 {
		t.Fatalf("%s is no token: %q", name, token)
	}
	n[name] = []byte(parts[2])
}

// addKeyFiles takes the authorities' keys, and all that the control plane has been issued.
func (n needles) addKeyFiles(t *testing.T, folder home.Cluster) {
	t.Helper()
	for _, dir := range []string{folder.AuthorityDir(), folder.Node("control-plane").Path(nodefs.CredentialsDir)} {
		files, err := os.ReadDir(dir)
		harness.Must(t, err)
		for _, file := range files {
			if ext := filepath.Ext(file.Name()); ext == ".pem" || ext == ".key" {
				content, err := os.ReadFile(filepath.Join(dir, file.Name()))
				harness.Must(t, err)
				n.addPEM(t, file.Name(), content)
			}
		}
	}
}

// foundIn also looks for each in base64, at every alignment.
func (n needles) foundIn(content []byte) (names []string) {
	for name, needle := range n {
		found := bytes.Contains(content, needle)
		for skip := range 3 {
			whole := needle[skip:]
			found = found || bytes.Contains(content, base64.StdEncoding.AppendEncode(nil, whole[:len(whole)/3*3]))
		}
		if found {
			names = append(names, name)
		}
	}
	return names
}

// expectNoneIn searches every file below a folder.
func (n needles) expectNoneIn(t *testing.T, dir string) {
	t.Helper()
	harness.Must(t, filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() {
			var content []byte
			content, err = os.ReadFile(path)
			if found := n.foundIn(bytes.TrimRight(content, "\x00")); len(found) > 0 {
				t.Errorf("%s holds the origin's %q", path, found)
			}
		}
		if os.IsNotExist(err) && path != dir {
			return nil // A running cluster's files come and go.
		}
		return err
	}))
}
