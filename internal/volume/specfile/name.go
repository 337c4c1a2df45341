package specfile

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"
)

// ObjectName returns the Kubernetes name of a volume that Nomad calls so. A name that Kubernetes takes
// stays. Any other keeps its letters and digits, and gets a hash of the whole, so that two never meet.
// A path is left as it is, to be refused.
func ObjectName(name string) string {
	if name == "" || strings.Contains(name, "/") || len(validation.IsDNS1123Subdomain(name)) == 0 {
		return name
	}
	words := strings.FieldsFunc(strings.ToLower(name), func(r rune) bool { return (r < 'a' || r > 'z') && (r < '0' || r > '9') })
	readable := strings.Join(words, "-")
	readable = strings.TrimSuffix(readable[:min(len(readable), 40)], "-")
	return fmt.Sprintf("%s-%.6x", cmp.Or(readable, "volume"), sha256.Sum256([]byte(name)))
}
