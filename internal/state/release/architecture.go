package release

import (
	"debug/elf"
	"fmt"
)

// Architecture is a kind of processor, under its two names.
type Architecture struct{ Go, Uname string }

var architectures = map[elf.Machine]Architecture{
	elf.EM_X86_64: {"amd64", "x86_64"}, elf.EM_AARCH64: {"arm64", "aarch64"},
	elf.EM_PPC64: {"ppc64le", "ppc64le"}, elf.EM_S390: {"s390x", "s390x"}, elf.EM_RISCV: {"riscv64", "riscv64"},
}

// ArchitectureOf returns what an executable is built for.
func ArchitectureOf(path string) (Architecture, error) {
	program, err := elf.Open(path)
	if err != nil {
		return Architecture{}, fmt.Errorf("%s is not a Linux executable: %w", path, err)
	}
	defer program.Close()
	architecture, known := architectures[program.Machine]
	if !known {
		return Architecture{}, fmt.Errorf("%s is built for %s, on which raftup does not run", path, program.Machine)
	}
	return architecture, nil
}

// PackedHelper returns one of the embedded helpers, packed with zstd.
func PackedHelper(name string) ([]byte, error) { return helpers.ReadFile("helpers/" + name + ".zst") }
