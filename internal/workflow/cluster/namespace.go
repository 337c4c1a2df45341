package cluster

import (
	"cmp"

	"raftup.dev/raftup/internal/base/checkup"
	"raftup.dev/raftup/internal/linux/caller"
	"raftup.dev/raftup/internal/linux/userns"
	"raftup.dev/raftup/internal/state/home"
	"raftup.dev/raftup/internal/workflow/doctor"
)

// EnterNamespace starts this command again in the user namespace of an ordinary user's
// cluster, or in a new one like it if the cluster is stopped. It returns only on failure.
func EnterNamespace(folder home.Cluster) error {
	if pid, _ := folder.Init().PID(); pid != 0 {
		if namespace, err := userns.Of(pid); err == nil {
			doctor.NoteUsage()
			return userns.Restart(namespace)
		}
	}
	return EnterNewNamespace(folder.Home)
}

// EnterNewNamespace is EnterNamespace for a command that concerns no cluster yet.
func EnterNewNamespace(state home.Home) error {
	namespace, err := userns.New(caller.AccountName())
	if err != nil {
		return cmp.Or(checkup.Err(doctor.Examine(doctor.Needs{StateDir: string(state), Nodes: 1, Stored: true})), err)
	}
	doctor.NoteUsage()
	return userns.Restart(namespace)
}
