package cache

import (
	"encoding/pem"
	"slices"

	"raftup.dev/raftup/internal/base/textfile"
	"raftup.dev/raftup/internal/state/spec"
)

// CarryCAs returns the registries with the content of their CA files, for computers that lack those. One that cannot be read keeps what it had.
func CarryCAs(registries []spec.Registry) []spec.Registry {
	registries = slices.Clone(registries)
	for i, registry := range registries {
		if registry.CAFile == "" {
			registries[i].CA = ""
		} else if text, err := textfile.Read(registry.CAFile, textfile.MiB); err == nil {
			registries[i].CA = certificatesIn(text)
		}
	}
	return registries
}

// certificatesIn leaves behind a key that shares the file.
func certificatesIn(text []byte) string {
	var certificates []byte
	for block, rest := pem.Decode(text); block != nil; block, rest = pem.Decode(rest) {
		if block.Type == "CERTIFICATE" {
			certificates = append(certificates, pem.EncodeToMemory(block)...)
		}
	}
	return string(certificates)
}

// AwayFromFiles returns the registries for another computer than the one whose files they name.
func AwayFromFiles(registries []spec.Registry) []spec.Registry {
	registries = slices.Clone(registries)
	for i := range registries {
		registries[i].CAFile = ""
	}
	return registries
}
