//go:build suite

package conformance

// This import is never compiled. It makes `go mod tidy` keep what upstream's suite needs.
import _ "k8s.io/kubernetes/test/e2e"
