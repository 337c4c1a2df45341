package config

import (
	"errors"
	"maps"
	"net/url"
	"path/filepath"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2"
)

// containerdPatch is the part of containerd's configuration that raftup honours.
type containerdPatch struct {
	Version int `toml:"version"`
	Plugins struct {
		CRI    criPatch `toml:"io.containerd.grpc.v1.cri"`
		Images criPatch `toml:"io.containerd.cri.v1.images"`
	} `toml:"plugins"`
}

type criPatch struct {
	Registry struct {
		ConfigPath string `toml:"config_path"`
		Mirrors    map[string]struct {
			Endpoints []string `toml:"endpoint"`
		} `toml:"mirrors"`
		Configs map[string]struct {
			TLS struct {
				CAFile     string `toml:"ca_file"`
				SkipVerify bool   `toml:"insecure_skip_verify"`
			} `toml:"tls"`
		} `toml:"configs"`
	} `toml:"registry"`
}

func (r *Request) readContainerdPatches(root value) error {
	for _, patch := range root.get("containerdConfigPatchesJSON6902").children {
		r.warn(patch.errorf("ignored: of containerd's settings raftup takes only registries, from containerdConfigPatches"))
	}
	for _, place := range root.get("containerdConfigPatches").children {
		patch, err := r.parseContainerdPatch(place)
		if err != nil {
			return err
		}
		for _, plugin := range []criPatch{patch.Plugins.CRI, patch.Plugins.Images} {
			if err := errors.Join(r.readMirrors(plugin, place), r.readRegistryTLS(plugin, place)); err != nil {
				return err
			}
		}
	}
	return nil
}

func (r *Request) parseContainerdPatch(place value) (patch containerdPatch, err error) {
	at := func(problem *toml.DecodeError) value {
		row, _ := problem.Position()
		inner := place
		inner.line += row
		return inner
	}
	err = toml.NewDecoder(strings.NewReader(place.text)).DisallowUnknownFields().Decode(&patch)
	if unknown, ok := errors.AsType[*toml.StrictMissingError](err); ok {
		for _, problem := range unknown.Errors {
			advice := "of containerd's settings raftup takes only registry mirrors and TLS"
			if slices.Contains(problem.Key(), "auth") || slices.Contains(problem.Key(), "auths") {
				advice = "credentials come from `docker login` or imagePullSecrets"
			}
			r.warn(at(&problem).errorf("%q is ignored: %s", strings.Join(problem.Key(), "."), advice))
		}
		return patch, nil
	} else if problem, ok := errors.AsType[*toml.DecodeError](err); ok {
		return patch, at(problem).errorf("%w", err)
	} else if err != nil {
		return patch, place.errorf("%w", err)
	}
	return patch, nil
}

func (r *Request) readMirrors(plugin criPatch, place value) error {
	if plugin.Registry.ConfigPath != "" {
		r.warn(place.errorf("config_path is ignored, and no hosts.toml is read: a registry on localhost needs no settings, and mirrors go under registry.mirrors"))
	}
	for _, host := range slices.Sorted(maps.Keys(plugin.Registry.Mirrors)) {
		registry := r.Cluster.EnsureRegistry(host)
		for _, endpoint := range plugin.Registry.Mirrors[host].Endpoints {
			if !strings.Contains(endpoint, "://") {
				endpoint = "https://" + endpoint
			}
			if isLocalhost(host) && namesContainer(endpoint) {
				r.warn(place.errorf("the mirror %q is a Docker container's name, and not needed: raftup pulls from the host's %q", endpoint, host))
				continue
			}
			registry.Mirrors = append(registry.Mirrors, endpoint)
		}
		if err := registry.Validate(); err != nil {
			return place.errorf("%w", err)
		}
	}
	return nil
}

func isLocalhost(host string) bool {
	name, _, _ := strings.Cut(host, ":")
	return name == "localhost" || name == "127.0.0.1"
}

func namesContainer(endpoint string) bool {
	parsed, err := url.Parse(endpoint)
	return err == nil && parsed.User == nil && !isLocalhost(parsed.Host) && !strings.ContainsAny(parsed.Hostname(), ".:")
}

func (r *Request) readRegistryTLS(plugin criPatch, place value) error {
	for _, host := range slices.Sorted(maps.Keys(plugin.Registry.Configs)) {
		tls, registry := plugin.Registry.Configs[host].TLS, r.Cluster.EnsureRegistry(host)
		registry.SkipVerify = tls.SkipVerify
		if tls.CAFile == "" {
			continue
		}
		if registry.CAFile = r.behindMounts(tls.CAFile); registry.CAFile == "" {
			return place.errorf("ca_file %q is in none of the extraMounts", tls.CAFile)
		}
	}
	return nil
}

// behindMounts finds the host's path of a file in the nodes, since the host does the pulling.
func (r *Request) behindMounts(nodePath string) string {
	for _, settings := range r.allSettings() {
		for _, mount := range settings.Mounts {
			if rest, found := strings.CutPrefix(nodePath+"/", mount.NodePath+"/"); found {
				return filepath.Join(mount.HostPath, rest)
			}
		}
	}
	return ""
}
