package plugin

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"path/filepath"
	"strconv"
	"time"

	"k8s.io/apimachinery/pkg/util/version"

	"raftup.dev/raftup/internal/base/printable"
	"raftup.dev/raftup/internal/volume"
	"raftup.dev/raftup/internal/volume/made"
)

// The time limits of Nomad's protocol.
const (
	fingerprintLimit = 5 * time.Second
	operationLimit   = 60 * time.Second
)

// external is an executable that follows Nomad's protocol for host volume plugins.
type external struct {
	path       string
	volumesDir string
	limit      time.Duration
}

func (p external) fingerprint(ctx context.Context) (string, error) {
	var reply struct {
		Version string `json:"version"`
	}
	if err := p.call(ctx, "fingerprint", min(fingerprintLimit, p.limit), nil, &reply); err != nil {
		return "", err
	}
	if _, err := version.ParseGeneric(reply.Version + ".0"); err != nil {
		if _, err := version.ParseGeneric(reply.Version); err != nil {
			return "", fmt.Errorf("fingerprint gave the version %q, and not one like 0.0.1", printable.Brief(reply.Version, 64))
		}
	}
	return reply.Version, nil
}

func (p external) Create(ctx context.Context, vol Volume) (Storage, error) {
	env := append(p.environment(vol),
		"DHV_CAPACITY_MIN_BYTES="+strconv.FormatInt(vol.MinBytes, 10),
		"DHV_CAPACITY_MAX_BYTES="+strconv.FormatInt(vol.MaxBytes, 10))
	var storage Storage
	if err := p.call(ctx, "create", p.limit, env, &storage); err != nil {
		return Storage{}, err
	}
	return storage, checkStorage(vol, storage)
}

func checkStorage(vol Volume, storage Storage) error {
	switch {
	case !filepath.IsAbs(storage.Path) || len(storage.Path) > 4096 || printable.Line(storage.Path) != storage.Path:
		return fmt.Errorf("create gave the path %q, and not a plain absolute one", printable.Brief(storage.Path, 200))
	case vol.Path != "" && storage.Path != vol.Path:
		return fmt.Errorf("create gave the path %s, but the data is in %s", storage.Path, vol.Path)
	case storage.Bytes == 0:
		return nil
	case storage.Bytes < 0 || storage.Bytes > volume.MaxBytes:
		return fmt.Errorf("create gave the impossible size %d", storage.Bytes)
	// A tenth either way allows for rounding and for a filesystem's overhead.
	case storage.Bytes < vol.MinBytes-vol.MinBytes/10:
		return fmt.Errorf("create gave %d bytes, below the minimum of %d", storage.Bytes, vol.MinBytes)
	case vol.MaxBytes > 0 && storage.Bytes > vol.MaxBytes+vol.MaxBytes/10:
		return fmt.Errorf("create gave %d bytes, above the maximum of %d", storage.Bytes, vol.MaxBytes)
	}
	return nil
}

func (p external) Delete(ctx context.Context, vol Volume, data made.Data) error {
	// With an empty path, a script's `rm -r "$DHV_CREATED_PATH"/*` would start at the root.
	if vol.Path == "" || data.Path() == "" {
		return errors.New("it has made nothing that it may delete")
	}
	_, err := run(ctx, p.path, "delete", p.limit, append(p.environment(vol), "DHV_CREATED_PATH="+vol.Path))
	return err
}

func (p external) call(ctx context.Context, operation string, limit time.Duration, env []string, reply any) error {
	output, err := run(ctx, p.path, operation, limit, env)
	if err != nil {
		return err
	}
	if err := json.Unmarshal(output, reply); err != nil {
		return fmt.Errorf("%s printed bad JSON (%w): %s", operation, err, printable.Brief(string(output), 200))
	}
	return nil
}

func (p external) environment(vol Volume) []string {
	parameters, _ := json.Marshal(vol.Parameters) // A map of strings always encodes.
	return []string{
		"DHV_VOLUMES_DIR=" + cmp.Or(vol.Dir, p.volumesDir),
		"DHV_PLUGIN_DIR=" + filepath.Dir(p.path),
		"DHV_NAMESPACE=" + vol.Namespace,
		"DHV_VOLUME_NAME=" + vol.Name,
		IDVariable(vol.ID),
		"DHV_NODE_ID=" + vol.Node,
		"DHV_NODE_POOL=" + vol.Pool,
		"DHV_PARAMETERS=" + string(parameters),
	}
}

// IDVariable is the entry in the environment of everything that a plugin starts for a volume.
func IDVariable(id string) string { return "DHV_VOLUME_ID=" + id }
