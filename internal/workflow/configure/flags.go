package configure

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"raftup.dev/raftup/internal/state/spec"
	"raftup.dev/raftup/internal/workflow/config"
)

// Flags holds what was typed after configure. A name with a trailing - removes that setting.
type Flags struct {
	// Args are by the Flag of their Program.
	Args                        map[string][]string
	FeatureGates, RuntimeConfig []string
	APINames, LendLogins        []string
	Mirrors, CAFiles            []string
	PlainHTTP, SkipVerify       []string

	APIAddress, LoadBalancers string
	// Nodes are those that Node is for. None means all.
	Nodes []string
	Node  NodeFlags
}

// removal reads NAME-. A value may end with a dash, as in audit-log-path=-.
func removal(text string) (name string, removes bool) {
	if strings.Contains(text, "=") {
		return text, false
	}
	return strings.CutSuffix(text, "-")
}

func inFlag(flag string, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("--%s: %w", flag, err)
}

func (p *Plan) takeFlags(f Flags) error {
	c := p.wanted
	editSet(&c.API.ExtraNames, f.APINames)
	editSet(&c.LendLogins, f.LendLogins)
	problems := []error{
		inFlag("feature-gate", editSwitches(&c.Kubernetes.FeatureGates, f.FeatureGates)),
		inFlag("runtime-config", editSwitches(&c.Kubernetes.RuntimeConfig, f.RuntimeConfig)),
		p.editRegistries(f), p.editLAN(f), p.editNodes(f.Nodes, f.Node),
	}
	for _, program := range Programs {
		problems = append(problems, inFlag(program.Flag, editArgs(program.args(&c.Kubernetes), f.Args[program.Flag])))
	}
	return errors.Join(problems...)
}

func (p *Plan) editLAN(f Flags) (err error) {
	lan := &p.wanted.LAN
	if lan.APIAddress = cmp.Or(f.APIAddress, lan.APIAddress); f.APIAddress == "-" {
		lan.APIAddress = ""
	}
	if f.LoadBalancers == "-" {
		lan.LoadBalancers = spec.AddressRange{}
	} else if f.LoadBalancers != "" {
		lan.LoadBalancers, err = spec.ParseAddressRange(f.LoadBalancers)
	}
	return inFlag("load-balancer-range", err)
}

func editSet(items *[]string, edits []string) {
	for _, edit := range edits {
		if item, removes := strings.CutSuffix(edit, "-"); removes {
			*items = without(*items, []string{item})
		} else if !slices.Contains(*items, item) {
			*items = append(*items, item)
		}
	}
}

func editSwitches(switches *map[string]bool, edits []string) error {
	for _, edit := range edits {
		if name, removes := removal(edit); removes {
			delete(*switches, name)
			continue
		}
		name, text, _ := strings.Cut(edit, "=")
		on, err := strconv.ParseBool(text)
		if err != nil {
			return fmt.Errorf("%q: write NAME=true, NAME=false, or NAME- for the default", edit)
		}
		if *switches == nil {
			*switches = map[string]bool{}
		}
		(*switches)[name] = on
	}
	return nil
}

// editArgs replaces all arguments of the names that it is given, so one command can give a name several times.
func editArgs(args *[]string, edits []string) error {
	var names, added []string
	for _, edit := range edits {
		text, removes := removal(edit)
		arg := "--" + strings.TrimLeft(text, "-")
		if spec.ValidateArg(arg) != nil {
			return fmt.Errorf("%q: write NAME=VALUE, or NAME- to remove it", edit)
		}
		if names = append(names, argName(arg)); !removes {
			added = append(added, arg)
		}
	}
	kept := slices.DeleteFunc(slices.Clone(*args), func(arg string) bool { return slices.Contains(names, argName(arg)) })
	replaceArgs(args, append(kept, added...))
	return nil
}

func (p *Plan) editRegistries(f Flags) error {
	mirrors := map[string][]string{}
	for _, edit := range f.Mirrors {
		host, mirror, err := registryPair(edit, "URL")
		if err != nil {
			return inFlag("registry-mirror", err)
		} else if mirror != "" {
			mirrors[host] = append(mirrors[host], mirror)
		}
		p.wanted.EnsureRegistry(host).Mirrors = mirrors[host]
	}
	for _, edit := range f.CAFiles {
		host, file, err := registryPair(edit, "FILE")
		if err != nil {
			return inFlag("registry-ca", err)
		}
		registry := p.wanted.EnsureRegistry(host)
		registry.CAFile, registry.CA = config.FlagPath(file), ""
	}
	for _, edit := range f.PlainHTTP {
		host, removes := removal(edit)
		p.wanted.EnsureRegistry(host).PlainHTTP = !removes
	}
	for _, edit := range f.SkipVerify {
		host, removes := removal(edit)
		p.wanted.EnsureRegistry(host).SkipVerify = !removes
	}
	p.wanted.Registries = slices.DeleteFunc(p.wanted.Registries, func(r spec.Registry) bool { return spec.Alike(r, spec.Registry{Host: r.Host}) })
	return nil
}

// registryPair gives an empty value for a removal. Its error leaves out the text, which may hold a password.
func registryPair(edit, what string) (host, value string, err error) {
	if host, removes := removal(edit); removes {
		return host, "", nil
	}
	if host, value, _ = strings.Cut(edit, "="); value == "" {
		return "", "", fmt.Errorf("write REGISTRY=%s, or REGISTRY- to remove it", what)
	}
	return host, value, nil
}
