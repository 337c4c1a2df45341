package spec

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

// AddonsMark names the ConfigMap in kube-system that holds, under the key of the same name, the AddonsStamp of the installed add-ons.
const AddonsMark = "raftup-addons"

// AddonsStamp changes whenever the add-ons have to be applied again. In between, users' edits stay.
func (c *Cluster) AddonsStamp() string {
	return fmt.Sprintf("%s replicated=%t detached=%t monitor=%t on=%s", c.Release, c.Replicated, c.Detached, c.Monitor, strings.Join(Names(c.ControlPlanes()), ","))
}

// HasAddons takes any earlier ones for good while a control plane has yet to be upgraded, since the leader installs its own release's.
func (c *Cluster) HasAddons(stamp string) bool {
	return stamp == c.AddonsStamp() || stamp != "" && c.Upgrading && slices.ContainsFunc(c.ControlPlanes(), func(node Node) bool {
		return cmp.Or(node.Software.Release, c.Release) != c.Release
	})
}
