package nodeconfig

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"

	"raftup.dev/raftup/internal/base/textfile"
	"raftup.dev/raftup/internal/linux/disk"
)

// hashFile may lie beside a node's configuration, and then holds its SHA-256.
func hashFile(config string) string { return config + ".sha256" }

// Save stores the configuration, and a machine's with its hash. The old hash goes first, so a crash leaves no mismatch.
func (c Config) Save(path string) error {
	if err := disk.RemoveFile(hashFile(path)); err != nil {
		return err
	}
	if err := disk.WriteJSON(path, c); err != nil || c.Kind == Sandbox {
		return err
	}
	hash, err := hashOf(path)
	if err != nil {
		return err
	}
	return disk.WriteFile(hashFile(path), []byte(hash+"\n"), 0o600)
}

// Load reads a node's configuration, and checks it if it comes with a hash.
func Load(path string) (Config, error) {
	stored, err := textfile.Read(hashFile(path), 4096)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return Config{}, err
	}
	// sha256sum puts the file's name after the hash.
	if words := strings.Fields(string(stored)); len(words) > 0 {
		hash, err := hashOf(path)
		if err != nil {
			return Config{}, err
		} else if !strings.EqualFold(hash, words[0]) {
			return Config{}, fmt.Errorf("%s does not match its hash: enroll the machine again, and change its settings with `raftup configure`", path)
		}
	}
	return LoadUnchecked(path)
}

// LoadUnchecked is Load for a caller that must cope with an edited file.
func LoadUnchecked(path string) (Config, error) {
	config, err := disk.ReadJSON[Config](path, Format)
	if err != nil {
		return Config{}, err
	}
	// Release 0.1.0 stored no kind.
	if config.Kind == "" {
		if config.Kind = Sandbox; config.Tunnel != nil {
			config.Kind = Machine
		}
	}
	return *config, nil
}

func hashOf(path string) (string, error) {
	data, err := os.ReadFile(path)
	sum := sha256.Sum256(data)
	return hex.EncodeToString(sum[:]), err
}
