package placement

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/version"

	v1 "raftup.dev/raftup/api/v1"
	"raftup.dev/raftup/internal/volume"
)

// ValidateConstraint refuses an attribute, operator or pattern that has no meaning here.
func ValidateConstraint(constraint v1.Constraint) error {
	if _, err := meets(&corev1.Node{}, constraint); err != nil {
		return fmt.Errorf("constraint %s: %w", describe(constraint), err)
	}
	return nil
}

func describe(c v1.Constraint) string {
	return strings.TrimSpace(c.Attribute + " " + cmp.Or(c.Operator, "=") + " " + c.Value)
}

// meets applies Nomad's rules. Whether it fails does not depend on the node.
func meets(node *corev1.Node, constraint v1.Constraint) (bool, error) {
	left, leftSet, leftErr := resolve(node, constraint.Attribute)
	right, rightSet, rightErr := resolve(node, constraint.Value)
	if err := cmp.Or(leftErr, rightErr); err != nil {
		return false, err
	}
	met, err := compare(constraint.Operator, left, right)
	if err == nil && constraint.Attribute == "" {
		return false, errors.New("an attribute is required")
	}
	switch constraint.Operator {
	case "is_set":
		return leftSet, nil
	case "is_not_set":
		return !leftSet, nil
	case "!=", "not":
		return met || leftSet != rightSet, nil
	}
	return met && leftSet && rightSet, err
}

func compare(operator, left, right string) (bool, error) {
	switch operator {
	case "", "=", "==", "is", "is_set", "is_not_set":
		return left == right, nil
	case "!=", "not":
		return left != right, nil
	case "<", "<=", ">", ">=":
		return ordered(operator, compareValues(left, right)), nil
	case "regexp":
		return regexp.MatchString(right, left)
	case "set_contains", "set_contains_all":
		return !slices.ContainsFunc(items(right), func(item string) bool { return !slices.Contains(items(left), item) }), nil
	case "set_contains_any":
		return slices.ContainsFunc(items(right), func(item string) bool { return slices.Contains(items(left), item) }), nil
	case "version", "semver":
		return versionInRange(left, right, operator == "semver")
	case "distinct_hosts", "distinct_property":
		return false, fmt.Errorf("%s does not apply to volumes", operator)
	}
	return false, fmt.Errorf("unknown operator %q: use =, !=, <, <=, >, >=, regexp, set_contains, set_contains_any, version, semver, is_set or is_not_set", operator)
}

func ordered(operator string, order int) bool {
	return order < 0 && strings.Contains(operator, "<") || order > 0 && strings.Contains(operator, ">") ||
		order == 0 && strings.Contains(operator, "=")
}

// compareValues compares numbers as numbers, and anything else as text.
func compareValues(left, right string) int {
	a, leftErr := strconv.ParseFloat(left, 64)
	b, rightErr := strconv.ParseFloat(right, 64)
	if leftErr != nil || rightErr != nil {
		return strings.Compare(left, right)
	}
	return cmp.Compare(a, b)
}

func items(list string) []string {
	items := strings.Split(list, ",")
	for i := range items {
		items[i] = strings.TrimSpace(items[i])
	}
	return items
}

// versionInRange checks a version against a list such as ">= 1.2, < 2". Only with semver
// does a suffix mark a pre-release, since a kernel's 6.1.0-18-amd64 is none.
func versionInRange(text, bounds string, semver bool) (bool, error) {
	actual, err := parseVersion(text)
	met := err == nil
	for _, bound := range items(bounds) {
		number := strings.TrimLeft(bound, "<>=!~ ")
		operator := strings.TrimSpace(strings.TrimSuffix(bound, number))
		limit, err := parseVersion(number)
		if err != nil || !slices.Contains([]string{"", "=", "!=", "<", "<=", ">", ">=", "~>"}, operator) {
			return false, fmt.Errorf("%q is not a version range, such as \">= 1.2, < 2\"", bounds)
		}
		if !met {
			continue
		}
		order, _ := actual.Compare(limit.String()) // A parsed version parses again.
		if order == 0 && semver {
			order, _ = preRelease(text).Compare(preRelease(number).String())
		}
		switch operator {
		case "!=":
			met = order != 0
		case "~>":
			// Only the last part that is written may rise.
			fixed := min(strings.Count(number, "."), len(actual.Components()), len(limit.Components()))
			met = order >= 0 && slices.Equal(actual.Components()[:fixed], limit.Components()[:fixed])
		default:
			met = ordered(cmp.Or(operator, "="), order)
		}
	}
	return met, nil
}

// preRelease returns a version that is ordered only by the pre-release part of text, if it has one.
func preRelease(text string) *version.Version {
	if parsed, err := version.ParseSemantic("1.0.0" + strings.TrimLeft(text, "v0123456789.")); err == nil {
		return parsed
	}
	return version.MustParseSemantic("1.0.0")
}

func parseVersion(text string) (*version.Version, error) {
	if !strings.Contains(text, ".") {
		text += ".0"
	}
	return version.ParseGeneric(text)
}

// resolve returns a node's value for ${...}. Other text stands for itself.
func resolve(node *corev1.Node, text string) (value string, set bool, err error) {
	name, isAttribute := strings.CutPrefix(text, "${")
	if !isAttribute {
		return text, true, nil
	}
	name = strings.TrimSuffix(name, "}")
	if label, found := strings.CutPrefix(name, "meta."); found {
		value, set = node.Labels[label]
		return value, set, nil
	}
	if plugin, found := strings.CutPrefix(name, "attr.plugins.host_volume."); found {
		value, set = node.Labels[volume.PluginLabelPrefix+strings.TrimSuffix(plugin, ".version")]
		return value, set, nil
	}
	switch name {
	case "node.unique.name", "node.unique.id", "attr.unique.hostname":
		value = node.Name
	case "node.pool":
		value = volume.PoolOf(node)
	case "node.datacenter":
		value = node.Labels[corev1.LabelTopologyZone]
	case "node.region":
		value = node.Labels[corev1.LabelTopologyRegion]
	case "node.class":
		value = node.Labels[corev1.LabelInstanceTypeStable]
	case "attr.kernel.name":
		value = node.Status.NodeInfo.OperatingSystem
	case "attr.kernel.version":
		value = node.Status.NodeInfo.KernelVersion
	case "attr.cpu.arch":
		value = node.Status.NodeInfo.Architecture
	case "attr.cpu.numcores":
		value = strconv.FormatInt(node.Status.Capacity.Cpu().Value(), 10)
	case "attr.memory.totalbytes":
		value = strconv.FormatInt(node.Status.Capacity.Memory().Value(), 10)
	default:
		return "", false, fmt.Errorf("nodes have no attribute %s: label them, and use ${meta.LABEL}", text)
	}
	return value, value != "", nil
}
