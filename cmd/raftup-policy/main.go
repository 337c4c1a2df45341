// Command raftup-policy is the last CNI plugin of the built-in pod network. It
// returns once the node's NetworkPolicy rules cover the new pod.
package main

import (
	"encoding/json"
	"errors"
	"net/netip"
	"strings"

	"github.com/containernetworking/cni/pkg/skel"
	"github.com/containernetworking/cni/pkg/types"
	current "github.com/containernetworking/cni/pkg/types/100"
	"github.com/containernetworking/cni/pkg/version"

	"raftup.dev/raftup/internal/network/policy/gate"
)

func main() {
	nothing := func(*skel.CmdArgs) error { return nil }
	skel.PluginMainFuncs(skel.CNIFuncs{Add: add, Check: nothing, Del: nothing}, version.PluginSupports("1.0.0"), gate.Plugin)
}

func add(args *skel.CmdArgs) error {
	var config struct {
		Version    string         `json:"cniVersion"`
		Socket     string         `json:"socket"`
		PrevResult current.Result `json:"prevResult"`
	}
	if err := json.Unmarshal(args.StdinData, &config); err != nil {
		return err
	} else if len(config.PrevResult.IPs) == 0 {
		return errors.New("no earlier plugin has given the pod an address")
	}
	address, _ := netip.AddrFromSlice(config.PrevResult.IPs[0].Address.IP)
	pod := gate.Arrival{Address: address.Unmap()}
	for argument := range strings.SplitSeq(args.Args, ";") {
		switch name, value, _ := strings.Cut(argument, "="); name {
		case "K8S_POD_NAMESPACE":
			pod.Namespace = value
		case "K8S_POD_UID":
			pod.UID = value
		}
	}
	if err := gate.Pass(config.Socket, pod); err != nil {
		return err
	}
	return types.PrintResult(&config.PrevResult, config.Version)
}
