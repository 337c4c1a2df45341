package configure

import (
	"slices"
	"strings"

	"raftup.dev/raftup/internal/state/spec"
)

// Program is a part of Kubernetes that takes arguments for the whole cluster.
type Program struct {
	// Name is upstream's, and Flag is the one of configure.
	Name, Flag string
	args       func(*spec.Kubernetes) *[]string
}

// Programs lists them all.
var Programs = []Program{
	{"kube-apiserver", "apiserver-arg", func(k *spec.Kubernetes) *[]string { return &k.APIServerArgs }},
	{"kube-controller-manager", "controller-manager-arg", func(k *spec.Kubernetes) *[]string { return &k.ControllerManagerArgs }},
	{"kube-scheduler", "scheduler-arg", func(k *spec.Kubernetes) *[]string { return &k.SchedulerArgs }},
	{"kube-proxy", "proxy-arg", func(k *spec.Kubernetes) *[]string { return &k.ProxyArgs }},
	{"etcd", "etcd-arg", func(k *spec.Kubernetes) *[]string { return &k.EtcdArgs }},
}

// argName reads underscores as dashes, as Kubernetes' programs do.
func argName(arg string) string {
	name, _, _ := strings.Cut(strings.TrimLeft(arg, "-"), "=")
	return strings.ReplaceAll(name, "_", "-")
}

func argNames(lists ...[]string) (names []string) {
	for _, arg := range slices.Concat(lists...) {
		names = append(names, argName(arg))
	}
	slices.Sort(names)
	return slices.Compact(names)
}

func argsNamed(args []string, name string) []string {
	return slices.DeleteFunc(slices.Clone(args), func(arg string) bool { return argName(arg) != name })
}

// argLines has one for each name, since order counts only among arguments of one name.
func argLines(prefix string, args []string) (lines []string) {
	for _, name := range argNames(args) {
		lines = append(lines, prefix+strings.Join(argsNamed(args, name), " "))
	}
	return lines
}

// replaceArgs keeps a list that means the same, since a new order would restart its program.
func replaceArgs(args *[]string, wanted []string) {
	if !slices.Equal(argLines("", *args), argLines("", wanted)) {
		*args = slices.Clone(wanted)
	}
}

// replaceSet is replaceArgs for a list whose order means nothing.
func replaceSet(items *[]string, wanted []string) {
	if len(without(*items, wanted))+len(without(wanted, *items)) > 0 {
		*items = slices.Clone(wanted)
	}
}

func without[T comparable](items, others []T) []T {
	return slices.DeleteFunc(slices.Clone(items), func(item T) bool { return slices.Contains(others, item) })
}
