// Package crd holds the CustomResourceDefinitions that controller-gen makes
// from the API's types.
package crd

import _ "embed" // for go:embed

//go:embed raftup.dev_hosts.yaml
var host string

//go:embed raftup.dev_hostvolumes.yaml
var hostVolume string

// Host returns the definition of Host, in YAML.
func Host() []byte { return []byte(host) }

// HostVolume returns the definition of HostVolume, in YAML. It lacks the
// conversion section, which depends on where the operator runs.
func HostVolume() []byte { return []byte(hostVolume) }
