package enroll

import (
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"raftup.dev/raftup/internal/base/textfile"
	"raftup.dev/raftup/internal/linux/caller"
	"raftup.dev/raftup/internal/state/spec"
)

// ReadInventory reads a file with a machine on each line: [USER@]HOST, and then
// KEY=VALUE words that go before those of defaults. A word that begins with # begins a comment.
func ReadInventory(user caller.User, path string, defaults Request) ([]Request, error) {
	var text []byte
	if err := user.Do(func() (err error) {
		text, err = textfile.Read(path, textfile.MiB)
		return err
	}); err != nil {
		return nil, err
	}
	var requests []Request
	for index, line := range strings.Split(string(text), "\n") {
		words := strings.Fields(line)
		if comment := slices.IndexFunc(words, func(word string) bool { return word[0] == '#' }); comment >= 0 {
			words = words[:comment]
		}
		if len(words) == 0 {
			continue
		}
		request, err := parseLine(words, defaults)
		if err != nil {
			return nil, fmt.Errorf("%s:%d: %w", path, index+1, err)
		}
		requests = append(requests, request)
	}
	if len(requests) == 0 {
		return nil, fmt.Errorf("%s lists no machine: write one on each line, such as `admin@gpu-01 pool=gpu`", path)
	}
	return requests, nil
}

func parseLine(words []string, request Request) (Request, error) {
	if strings.HasPrefix(words[0], "[") || strings.HasSuffix(words[0], ":") {
		return request, errors.New("this looks like INI or YAML: write one machine on each line, such as `admin@gpu-01 pool=gpu`")
	}
	request.SSH.Destination = words[0]
	var seen []string
	for _, word := range words[1:] {
		key, value, _ := strings.Cut(word, "=")
		if slices.Contains(seen, key) && key != "label" && key != "taint" {
			return request, fmt.Errorf("%s is given twice", key)
		}
		seen = append(seen, key)
		if err := request.set(key, value); err != nil {
			return request, fmt.Errorf("%q: %w", word, err)
		}
	}
	return request, request.Validate()
}

// set takes the name of a flag of enroll.
func (r *Request) set(key, value string) (err error) {
	const advice = "write KEY=VALUE without spaces or quotes, with one of node-name, pool, site, address, mtu, firewall, label, taint, ssh-user and ssh-port"
	if value == "" || strings.ContainsAny(value, `"'`) {
		return errors.New(advice)
	}
	switch key {
	case "node-name":
		r.NodeName = value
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
	case "label":
		key, value, err = spec.ParseLabel(value)
		r.Labels = mergeLabels(r.Labels, map[string]string{key: value})
	case "taint":
		var taint corev1.Taint
		taint, err = spec.ParseTaint(value)
		r.Taints = mergeTaints(r.Taints, []corev1.Taint{taint})
	default:
		err = errors.New(advice)
	}
	return err
}
