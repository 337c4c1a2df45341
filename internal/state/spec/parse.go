package spec

import (
	"errors"
	"fmt"
	"math"
	"net"
	"net/netip"
	"path"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
)

// ParsePort reads [IP:]HOST:NODE[/tcp|/udp], or one number for both ports.
// The address is 127.0.0.1 unless given.
func ParsePort(text string) (Port, error) {
	port, err := parsePort(text)
	if err != nil {
		return Port{}, fmt.Errorf("port %q: %w; write [IP:]HOST:NODE[/udp], such as 8080:30080", text, err)
	}
	return port, nil
}

func parsePort(text string) (port Port, err error) {
	port = Port{Address: netip.AddrFrom4([4]byte{127, 0, 0, 1}), Protocol: TCP}
	text, protocol, found := strings.Cut(strings.TrimSpace(text), "/")
	if found {
		port.Protocol = Protocol(strings.ToLower(protocol))
	}
	host, node := text, text
	if i := strings.LastIndexByte(text, ':'); i >= 0 {
		host, node = text[:i], text[i+1:]
	}
	if strings.Contains(host, ":") {
		var address string
		if address, host, err = net.SplitHostPort(host); err != nil {
			return port, errors.New("it has too many parts (an IPv6 address needs brackets)")
		}
		if address != "localhost" {
			if port.Address, err = netip.ParseAddr(address); err != nil {
				return port, fmt.Errorf("%q is not an IP address", address)
			}
		}
	}
	if port.HostPort, err = ParsePortNumber(host); err != nil {
		return port, err
	}
	if port.NodePort, err = ParsePortNumber(node); err != nil {
		return port, err
	}
	return port, validatePort(port)
}

// ParsePortNumber reads a number from 1 to 65535.
func ParsePortNumber(text string) (uint16, error) {
	number, err := strconv.ParseUint(strings.TrimSpace(text), 10, 16)
	if err != nil || number == 0 {
		return 0, fmt.Errorf("%q is not a port number from 1 to 65535", text)
	}
	return uint16(number), nil
}

// ParseMount reads HOST:NODE[:ro|:rw]. The host path may be relative, and may hold colons.
func ParseMount(text string) (Mount, error) {
	rest, readOnly := strings.CutSuffix(text, ":ro")
	if !readOnly {
		rest = strings.TrimSuffix(rest, ":rw")
	}
	i := strings.LastIndexByte(rest, ':')
	if i <= 0 || !path.IsAbs(rest[i+1:]) {
		return Mount{}, fmt.Errorf("mount %q: write HOST:NODE[:ro] with an absolute path in the node, such as ./data:/data", text)
	}
	mount := Mount{HostPath: rest[:i], NodePath: path.Clean(rest[i+1:]), ReadOnly: readOnly}
	return mount, mount.validatePaths()
}

// ParseLabel reads KEY=VALUE. The value may be empty.
func ParseLabel(text string) (key, value string, err error) {
	key, value, found := strings.Cut(text, "=")
	if !found {
		return "", "", fmt.Errorf("label %q: write KEY=VALUE", text)
	}
	return key, value, validateLabel("label", key, value)
}

// ParseTaint reads KEY[=VALUE]:EFFECT.
func ParseTaint(text string) (corev1.Taint, error) {
	pair, effect, found := strings.Cut(text, ":")
	if !found {
		return corev1.Taint{}, fmt.Errorf("taint %q: write KEY[=VALUE]:EFFECT, such as gpu=true:NoSchedule", text)
	}
	key, value, _ := strings.Cut(pair, "=")
	taint := corev1.Taint{Key: key, Value: value, Effect: corev1.TaintEffect(effect)}
	return taint, validateTaint(taint)
}

// ParseAddon reads an add-on's name.
func ParseAddon(text string) (Addon, error) {
	if !slices.Contains(Addons, Addon(text)) {
		return "", fmt.Errorf("there is no add-on %q: choose from %s", text, AddonNames())
	}
	return Addon(text), nil
}

// AddonNames lists the add-ons for people to read.
func AddonNames() string {
	names := make([]string, len(Addons))
	for i, addon := range Addons {
		names[i] = string(addon)
	}
	return strings.Join(names, ", ")
}

// ParseCPUs reads a number of cores, such as 2, 0.5 or 500m.
func ParseCPUs(text string) (*resource.Quantity, error) {
	number, unit, ok := splitNumber(text)
	if !ok || unit != "" && unit != "m" {
		return nil, fmt.Errorf("%q is not a number of CPUs: write 2, 0.5 or 500m", text)
	}
	if unit == "" {
		number *= 1000
	}
	cpus := resource.NewMilliQuantity(int64(math.Round(min(number, 1<<62))), resource.DecimalSI)
	return cpus, validateCPUs(cpus)
}

// ParseMemory reads a size such as 512m, 2g, 2G, 2Gi or 2GiB. As with Docker,
// every unit is a power of 1024 and a bare number is bytes.
func ParseMemory(text string) (*resource.Quantity, error) {
	number, unit, ok := splitNumber(text)
	units := []string{"", "k", "m", "g", "t", "", "ki", "mi", "gi", "ti"}
	index := slices.Index(units, strings.TrimSuffix(strings.ToLower(unit), "b"))
	if !ok || index < 0 {
		return nil, fmt.Errorf("%q is not an amount of memory: write 512Mi or 2Gi", text)
	}
	size := int64(min(math.Ldexp(number, 10*(index%5)), 1<<62))
	// The kernel counts memory in pages; whole MiB read better still.
	if size >= minMemory {
		size &^= 1<<20 - 1
	}
	memory := resource.NewQuantity(size, resource.BinarySI)
	return memory, validateMemory(memory)
}

func splitNumber(text string) (number float64, unit string, ok bool) {
	text = strings.TrimSpace(text)
	unit = strings.TrimLeft(text, "0123456789.")
	number, err := strconv.ParseFloat(strings.TrimSuffix(text, unit), 64)
	return number, strings.TrimSpace(unit), err == nil
}
