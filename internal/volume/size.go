package volume

import (
	"fmt"
	"strings"

	"github.com/dustin/go-humanize"
	"k8s.io/apimachinery/pkg/api/resource"

	v1 "raftup.dev/raftup/api/v1"
)

// MaxBytes is the largest size that the API accepts.
const MaxBytes = 1 << 60

// ParseSize reads a size as Nomad or Kubernetes spells it: 10GiB and 1Gi are
// binary, 20G and 20GB decimal, and a bare number is bytes.
func ParseSize(text string) (*resource.Quantity, error) {
	// The parser drops commas, which would turn "1,5G" into 15G.
	bytes, err := humanize.ParseBytes(strings.TrimSpace(text))
	if err != nil || strings.Contains(text, ",") || bytes > MaxBytes {
		return nil, fmt.Errorf("%q is not a size from 0 to 1EiB: write it like 10GiB, 20G or 1Gi", text)
	}
	return Quantity(int64(bytes)), nil
}

// Quantity spells a number of bytes exactly, in the shorter of the binary and decimal forms.
func Quantity(bytes int64) *resource.Quantity {
	binary, decimal := resource.NewQuantity(bytes, resource.BinarySI), resource.NewQuantity(bytes, resource.DecimalSI)
	if len(decimal.String()) < len(binary.String()) {
		return decimal
	}
	return binary
}

// Bytes returns a size that may be absent, which counts as zero.
func Bytes(size *resource.Quantity) int64 {
	if size == nil {
		return 0
	}
	return size.Value()
}

// FormatBytes rounds a size for people.
func FormatBytes(bytes int64) string { return humanize.IBytes(uint64(max(bytes, 0))) }

// RequestedBytes is the size to make: the minimum, or without one the maximum.
func RequestedBytes(spec *v1.HostVolumeSpec) int64 {
	if bytes := Bytes(spec.Capacity.Min); bytes > 0 {
		return bytes
	}
	return Bytes(spec.Capacity.Max)
}
