// Package image holds what the parts of raftup's image handling share.
//
// Every image reaches a node by a pull from the keeper's endpoint (package
// registry), which serves the built-in images, then the cluster's loaded ones
// (package store), then anything else through the machine's cache (package
// cache). Package source reads what users load, and package node keeps a
// node's containerd in step with what was loaded.
package image

import (
	// Package digest only knows the algorithms that are linked.
	_ "crypto/sha256"
	_ "crypto/sha512"
	"fmt"

	"github.com/distribution/reference"
	"github.com/opencontainers/go-digest"
)

// BuiltInHost is the registry of the built-in images. It is never looked up.
const BuiltInHost = "raftup.local"

// The built-in images.
const (
	// Pause holds only /pause. It is every pod's sandbox, and the root of system pods.
	Pause = BuiltInHost + "/pause:1"
	// Hello is a tiny web server.
	Hello = BuiltInHost + "/hello:1"
)

// PinsPath is where the registry endpoint lists the calling node's Pins, and ArchitectureHeader is where a node names its own.
const (
	PinsPath           = "/raftup/v1/pins"
	ArchitectureHeader = "Raftup-Architecture"
)

// Pin is an image that a node must hold.
type Pin struct {
	// Name is in the full form that ParseName gives.
	Name string `json:"name"`
	// Digest is that of the manifest or index.
	Digest digest.Digest `json:"digest"`
	// ID is the digest of the configuration, by which the kubelet knows an image.
	ID digest.Digest `json:"id"`
}

// Outcome says whether a node holds a Pin.
type Outcome struct {
	Pin
	// Error is empty if the kubelet can start the image.
	Error string `json:"error,omitempty"`
}

// Layer is one that a node has unpacked and sealed.
type Layer struct {
	// ID and Parent are chain IDs. The lowest layer has no parent.
	ID     digest.Digest `json:"id"`
	Parent digest.Digest `json:"parent,omitempty"`
	// Folder is a path on the node that holds the layer's files, and Fingerprint what they must add up to.
	Folder      string `json:"folder"`
	Fingerprint string `json:"fingerprint"`
}

// ParseName reads an image name as the kubelet does: app means docker.io/library/app:latest.
func ParseName(name string) (reference.Named, error) {
	named, err := reference.ParseDockerRef(name)
	if err != nil {
		return nil, fmt.Errorf("%q is not an image name: %w", name, err)
	}
	return named, nil
}
