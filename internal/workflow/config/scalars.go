package config

import (
	"fmt"
	"net/netip"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"raftup.dev/raftup/internal/base/patience"
	"raftup.dev/raftup/internal/state/kubebuild"
	"raftup.dev/raftup/internal/state/spec"
)

// These types are written in a file as they are on the command line. They are
// parsed while decoding, where the line is known.
type (
	addonName    spec.Addon
	addressText  struct{ address netip.Addr }
	argText      string
	cpusText     struct{ quantity *resource.Quantity }
	durationText time.Duration
	memoryText   struct{ quantity *resource.Quantity }
	mountText    spec.Mount
	portNumber   uint16
	portText     spec.Port
	rangeText    struct{ prefix netip.Prefix }
	taintText    corev1.Taint
	versionText  string
)

func (a *addonName) UnmarshalText(text []byte) error {
	addon, err := spec.ParseAddon(string(text))
	*a = addonName(addon)
	return err
}

func (a *addressText) UnmarshalText(text []byte) (err error) {
	a.address, err = parseAddress(string(text))
	return err
}

func (a *argText) UnmarshalText(text []byte) error {
	*a = argText(text)
	return spec.ValidateArg(string(text))
}

func (c *cpusText) UnmarshalText(text []byte) (err error) {
	c.quantity, err = spec.ParseCPUs(string(text))
	return err
}

func (d *durationText) UnmarshalText(text []byte) error {
	duration, valid := patience.ParseTimeout(string(text))
	if !valid {
		return fmt.Errorf("%q is not a time such as 90s or 5m", text)
	}
	*d = durationText(duration)
	return nil
}

func (m *memoryText) UnmarshalText(text []byte) (err error) {
	m.quantity, err = spec.ParseMemory(string(text))
	return err
}

func (m *mountText) UnmarshalText(text []byte) error {
	mount, err := spec.ParseMount(string(text))
	*m = mountText(mount)
	return err
}

func (p *portNumber) UnmarshalText(text []byte) error {
	number, err := spec.ParsePortNumber(string(text))
	*p = portNumber(number)
	return err
}

func (p *portText) UnmarshalText(text []byte) error {
	port, err := spec.ParsePort(string(text))
	*p = portText(port)
	return err
}

func (r *rangeText) UnmarshalText(text []byte) (err error) {
	r.prefix, err = spec.ParseRange(string(text))
	return err
}

func (t *taintText) UnmarshalText(text []byte) error {
	taint, err := spec.ParseTaint(string(text))
	*t = taintText(taint)
	return err
}

func (v *versionText) UnmarshalText(text []byte) error {
	version, err := kubebuild.ParseVersion(string(text))
	*v = versionText(version)
	return err
}

func parseAddress(text string) (netip.Addr, error) {
	address, err := netip.ParseAddr(text)
	if err != nil {
		return address, fmt.Errorf("%q is not an IP address", text)
	}
	return address, nil
}
