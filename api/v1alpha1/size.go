package v1alpha1

import (
	"fmt"
	"regexp"
	"strings"
	"sync"

	"k8s.io/apimachinery/pkg/api/resource"
)

const maxSizeBytes = 1 << 60

var sizePattern = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^([0-9]{1,32}(?:\.[0-9]{1,32})?) ?([kKMGTPE]|[KMGTPE]i)?B?$`)
})

// Quantity returns the size, rounded up to whole bytes, or nil for an empty one.
func (s Size) Quantity() (*resource.Quantity, error) {
	if s == "" {
		return nil, nil
	}
	parts := sizePattern().FindStringSubmatch(string(s))
	if parts == nil {
		return nil, fmt.Errorf("%q is not a size such as 10GiB or 20G", s)
	}
	number, unit := parts[1], parts[2]
	if unit == "K" {
		unit = "k"
	}
	quantity, err := resource.ParseQuantity(number + unit)
	if err != nil {
		return nil, fmt.Errorf("size %q: %w", s, err)
	}
	if quantity.CmpInt64(maxSizeBytes) > 0 {
		return nil, fmt.Errorf("size %q is above the limit of 1EiB", s)
	}
	return resource.NewQuantity(quantity.Value(), quantity.Format), nil
}

// SizeOf spells a quantity in Nomad's way, rounded up to whole bytes.
func SizeOf(quantity *resource.Quantity) Size {
	if quantity == nil {
		return ""
	}
	format := resource.DecimalSI
	if quantity.Format == resource.BinarySI {
		format = resource.BinarySI
	}
	return Size(resource.NewQuantity(quantity.Value(), format).String() + "B")
}

// SafeToParse reports whether resource.ParseQuantity gets through text quickly.
// A number such as 1e-999999999 would keep it busy for minutes.
func SafeToParse(text string) bool {
	const maxLength, maxExponentLength = 64, len("-99")
	if len(text) > maxLength {
		return false
	}
	exponent := strings.IndexAny(text, "eE")
	return exponent < 0 || len(text[exponent+1:]) <= maxExponentLength
}

// sameQuantity compares format as well as value, since both are shown to users.
func sameQuantity(a, b *resource.Quantity) bool {
	if a == nil || b == nil {
		return a == b
	}
	return a.String() == b.String()
}
