package placement

import (
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	v1 "raftup.dev/raftup/api/v1"
	"raftup.dev/raftup/test/fuzz"
)

// FuzzConstraint wants a valid constraint to have an answer for any node, and its opposite the other answer.
func FuzzConstraint(f *testing.F) {
	opposites := map[string]string{"=": "!=", "is_set": "is_not_set", "<": ">=", ">": "<="}
	fuzz.Check(f, 2000, []string{
		"version\n>= 1.2, < 2\n1.5.0", "semver\n~> 1.2.3\nv1.2.9-rc1", "regexp\n^a.*$\nabc", "set_contains\na,b\nb, a",
		"<\n10\n9.5", ">\nNaN\n1", "=\na\na", "is_set\n\na",
	}, func(t *testing.T, input string) {
		operator, rest, _ := strings.Cut(input, "\n")
		value, label, _ := strings.Cut(rest, "\n")
		constraint := v1.Constraint{Attribute: "${meta.key}", Operator: operator, Value: value}
		if strings.HasPrefix(value, "${") || ValidateConstraint(constraint) != nil {
			return
		}
		node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Labels: map[string]string{"key": label}}}
		met, err := meets(node, constraint)
		if err != nil {
			t.Fatal(err)
		}
		if constraint.Operator = opposites[operator]; constraint.Operator != "" {
			if opposite, _ := meets(node, constraint); opposite == met {
				t.Fatalf("%s and its opposite are both %t", operator, met)
			}
		}
	})
}
