package cli

import (
	"errors"
	"fmt"
	"os/exec"
	"runtime"
	"slices"
	"strconv"
	"syscall"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"raftup.dev/raftup/internal/linux/caller"
	"raftup.dev/raftup/internal/state/release"
	"raftup.dev/raftup/internal/state/spec"
	"raftup.dev/raftup/internal/workflow/enroll"
)

// firstControlPlanesFlag is how create passes its --control-planes on to enroll.
const firstControlPlanesFlag = "first-control-planes"

var (
	// enrollFlags are those of create's that concern the machines, and sandboxFlags those that need this computer.
	enrollFlags = []string{
		"inventory", "limit", "api-address", "load-balancer-range", "cpus", "memory",
		"ssh-user", "ssh-port", "ssh-config", "identity", "accept-new-host-key", "sudo-password-stdin",
	}
	sandboxFlags = []string{"workers", "from", "device", "port", "mount", "host-port", "registry", "rm", "autostart", "dry-run", "output", "trace"}
)

func addInventoryFlags(cmd *cobra.Command) {
	cmd.Flags().String("inventory", "", "make the cluster on the machines in this `FILE`, as enroll reads it, and leave nothing running here")
	cmd.Flags().StringArray("limit", nil, "take only this `GROUP-OR-HOST`[,...] of an Ansible inventory; one after ! is left out")
	addSSHFlags(cmd)
	addLANFlags(cmd)
}

func createsOnMachines(cmd *cobra.Command) bool {
	return cmd.CommandPath() == "raftup create" && cmd.Flags().Changed("inventory")
}

// checkInventoryFlags refuses those that mean something only with an inventory, or only without.
func checkInventoryFlags(cmd *cobra.Command) (err error) {
	cmd.Flags().Visit(func(flag *pflag.Flag) {
		if createsOnMachines(cmd) && slices.Contains(sandboxFlags, flag.Name) {
			err = fmt.Errorf("--%s cannot go with --inventory, which leaves no sandboxes", flag.Name)
		} else if !createsOnMachines(cmd) && slices.Contains(enrollFlags, flag.Name) && flag.Name != "cpus" && flag.Name != "memory" {
			err = fmt.Errorf("--%s is for a cluster on machines: name them with --inventory", flag.Name)
		}
	})
	return err
}

// createOnMachines is a move that begins at once. Each command is a process of its own, since ssh must run outside an ordinary user's namespace.
func createOnMachines(cmd *cobra.Command, name string) error {
	create, join, detach := []string{"create", "--name", name}, []string{"enroll", "--name", name}, []string{"detach", "--name", name}
	count := "0"
	cmd.Flags().Visit(func(flag *pflag.Flag) {
		switch args := argumentsOf(flag); {
		case flag.Name == "control-planes":
			count = flag.Value.String()
		case flag.Name == "timeout":
			create, join, detach = append(create, args...), append(join, args...), append(detach, args...)
		case slices.Contains(enrollFlags, flag.Name):
			join = append(join, args...)
		case flag.Name != "name":
			create = append(create, args...)
		}
	})
	if err := checkInventory(cmd, count); err != nil {
		return err
	}
	if err := runOwn(cmd, create); err != nil {
		return err
	}
	for _, args := range [][]string{append(join, "--"+firstControlPlanesFlag, count), detach} {
		if err := runOwn(cmd, args); err != nil {
			cmd.PrintErrf("Cluster %q still runs on this computer. To go on, run `raftup enroll --control-plane`, `raftup enroll` and `raftup detach`, each with --name %[1]s.\n", name)
			return err
		}
	}
	return nil
}

// checkInventory finds what it can before anything is made.
func checkInventory(cmd *cobra.Command, count string) error {
	flags := cmd.Flags()
	limit, _ := flags.GetStringArray("limit") // It has that flag.
	requests, err := enroll.Inventory{Path: flags.Lookup("inventory").Value.String(), Limit: limit}.Read(caller.Current(), enroll.Request{}, func(string, ...any) {})
	if err != nil {
		return err
	}
	wanted, _ := strconv.Atoi(count) // Its flag has parsed it.
	if err := enroll.ChooseControlPlanes(requests, wanted); err != nil {
		return err
	}
	if several := len(slices.DeleteFunc(requests, func(request enroll.Request) bool { return request.Role != spec.ControlPlane })) > 1; several && !flags.Changed("api-address") {
		return errors.New("several control planes need one address: give --api-address a free address on the machines' network, or a name for them")
	}
	return nil
}

func argumentsOf(flag *pflag.Flag) (args []string) {
	values := []string{flag.Value.String()}
	if list, isList := flag.Value.(pflag.SliceValue); isList {
		values = list.GetSlice()
	}
	for _, value := range values {
		args = append(args, "--"+flag.Name+"="+value)
	}
	return args
}

func runOwn(cmd *cobra.Command, args []string) error {
	// The kernel sends Pdeathsig when the thread ends.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	child := exec.CommandContext(cmd.Context(), "/proc/self/exe", args...)
	child.Args[0], child.Stdin, child.Stdout, child.Stderr = release.Executable, cmd.InOrStdin(), cmd.OutOrStdout(), cmd.ErrOrStderr()
	// Unlike a second Ctrl-C, a hang-up lets it clean up.
	child.SysProcAttr, child.Cancel = &syscall.SysProcAttr{Pdeathsig: syscall.SIGHUP}, func() error { return child.Process.Signal(syscall.SIGHUP) }
	err := child.Run()
	if ended, hasSaidWhy := errors.AsType[*exec.ExitError](err); hasSaidWhy && ended.Exited() {
		return exitCode(ended.ExitCode())
	}
	return err
}
