package cluster

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os/exec"
	"runtime"
	"slices"
	"strings"
	"time"

	"raftup.dev/raftup/internal/base/printable"
	"raftup.dev/raftup/internal/state/kubebuild"
	"raftup.dev/raftup/internal/state/nodefs"
)

// checkFlags has each new program read the user's flags, which it does before it tells its version.
// It waits for its second call if the programs have yet to be fetched.
func (u *Upgrade) checkFlags(ctx context.Context) (err error) {
	c := u.cluster
	if u.flagsChecked || !c.builds().Has(u.build.ID, runtime.GOARCH, kubebuild.Programs) {
		return nil
	}
	u.flagsChecked = true
	settings := c.Spec.Kubernetes
	flags := map[string][]string{
		nodefs.APIServer: settings.APIServerArgs, nodefs.ControllerManager: settings.ControllerManagerArgs,
		nodefs.Scheduler: settings.SchedulerArgs, nodefs.Proxy: settings.ProxyArgs, nodefs.Etcd: settings.EtcdArgs,
	}
	for gate, on := range settings.FeatureGates {
		flags[nodefs.APIServer] = append(slices.Clip(flags[nodefs.APIServer]), fmt.Sprintf("--feature-gates=%s=%t", gate, on))
	}
	for _, node := range c.Spec.Members() {
		flags[nodefs.Kubelet] = append(flags[nodefs.Kubelet], node.KubeletArgs...)
	}
	ctx, cancel := context.WithTimeout(ctx, 2*time.Minute)
	defer cancel()
	for _, name := range slices.Sorted(maps.Keys(flags)) {
		if len(flags[name]) == 0 {
			continue
		}
		path := "/proc/self/exe"
		if u.build.ID != "" && slices.Contains(kubebuild.Programs, name) {
			path = c.builds().Path(u.build.ID, runtime.GOARCH, name)
		}
		program := exec.CommandContext(ctx, path, append(slices.Clip(flags[name]), "--version")...)
		program.Args[0] = name
		if output, failure := program.CombinedOutput(); failure != nil {
			err = errors.Join(err, fmt.Errorf("the new %s refuses the cluster's flags, so change them with `raftup configure`: %s", name, complaintIn(string(output), failure)))
		}
	}
	return err
}

// complaintIn finds the error among the pages of usage that follow or precede it.
func complaintIn(output string, failure error) string {
	for line := range strings.Lines(output) {
		if strings.HasPrefix(line, "Error") || strings.Contains(line, "command failed") || strings.HasPrefix(line, "flag provided") {
			return printable.Brief(strings.TrimSpace(line), 500)
		}
	}
	return failure.Error()
}
