package enroll

import (
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"raftup.dev/raftup/internal/state/spec"
	"raftup.dev/raftup/internal/workflow/enroll/hostrange"
)

// parseLines reads raftup's own inventory. Each line has [USER@]HOST, and then KEY=VALUE
// words that go before those of defaults. A word that begins with # begins a comment.
func parseLines(path, text string, defaults Request) (requests []Request, err error) {
	for index, line := range strings.Split(text, "\n") {
		words := strings.Fields(line)
		if comment := slices.IndexFunc(words, func(word string) bool { return word[0] == '#' }); comment >= 0 {
			words = words[:comment]
		}
		if len(words) == 0 {
			continue
		}
		more, err := parseLine(words, defaults)
		if requests = append(requests, more...); len(requests) > hostrange.Max {
			err = hostrange.ErrTooMany
		}
		if err != nil {
			return nil, fmt.Errorf("%s:%d: %w", path, index+1, err)
		}
	}
	return requests, nil
}

func parseLine(words []string, request Request) ([]Request, error) {
	var (
		seen []string
		own  Request
	)
	for _, word := range words[1:] {
		key, value, _ := strings.Cut(word, "=")
		if slices.Contains(seen, key) {
			return nil, fmt.Errorf("%s is given twice", key)
		}
		var err error
		switch key {
		case "kubelet-arg":
			own.KubeletArgs = append(own.KubeletArgs, value)
		case "volume-dir":
			own.VolumeDirs = append(own.VolumeDirs, value)
		case "label", "taint":
			err = request.set(key, value)
		default:
			seen, err = append(seen, key), request.set(key, value)
		}
		if value == "" || strings.ContainsAny(value, `"'`) {
			err = errBadWord
		}
		if err != nil {
			return nil, fmt.Errorf("%q: %w", word, err)
		}
	}
	request.KubeletArgs, request.VolumeDirs = mergeArgs(request.KubeletArgs, own.KubeletArgs), mergeDirs(request.VolumeDirs, own.VolumeDirs)
	requests, err := request.ForEach(words[0])
	if err != nil {
		return nil, err
	}
	// The others differ from it only in letters and digits.
	return requests, requests[len(requests)-1].Validate()
}

var errBadWord = errors.New("write KEY=VALUE without spaces or quotes, with one of node-name, role, pool, site, address, mtu, firewall, " +
	"label, taint, cpus, memory, kubelet-arg, volume-dir, ssh-user and ssh-port")

// set takes the name of a flag of enroll.
func (r *Request) set(key, value string) (err error) {
	switch key {
	case "node-name":
		r.NodeName = value
	case "role":
		r.Role = spec.Role(value)
	case "pool":
		r.Pool = value
	case "site":
		r.Site = value
	case "firewall":
		r.Firewall = spec.FirewallMode(value)
	case "ssh-user":
		r.SSH.User = value
	case "ssh-port":
		r.SSH.Port, err = spec.ParsePortNumber(value)
	case "address":
		if r.Address, err = netip.ParseAddr(value); err != nil {
			err = errors.New("that is not an IP address")
		}
	case "mtu":
		if r.MTU, err = strconv.Atoi(value); err != nil {
			err = errors.New("that is not a number")
		}
	case "cpus":
		r.CPUs, err = spec.ParseCPUs(value)
	case "memory":
		r.Memory, err = spec.ParseMemory(value)
	case "label":
		key, value, err = spec.ParseLabel(value)
		r.Labels = mergeLabels(r.Labels, map[string]string{key: value})
	case "taint":
		var taint corev1.Taint
		taint, err = spec.ParseTaint(value)
		r.Taints = mergeTaints(r.Taints, []corev1.Taint{taint})
	default:
		err = errBadWord
	}
	return err
}
