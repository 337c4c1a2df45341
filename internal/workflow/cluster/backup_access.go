package cluster

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"raftup.dev/raftup/internal/auth/identity"
	"raftup.dev/raftup/internal/auth/revocation"
	"raftup.dev/raftup/internal/linux/disk"
	"raftup.dev/raftup/internal/state/backup"
	"raftup.dev/raftup/internal/state/spec"
	"raftup.dev/raftup/internal/workflow/enroll/hostrange"
)

// A backup cannot know who has been removed since, so it lets nobody in by itself.

// chooseMachines parts a backup's machines by the administrator's word. No other evidence will do, since
// one that was unenrolled by force still has its keys, and answers as any other does.
func chooseMachines(cluster *spec.Cluster, patterns []string) (kept []spec.Machine, left []string, err error) {
	var known, chosen []string
	for _, machine := range cluster.Enrolled() {
		known = append(known, machine.Name)
	}
	if len(patterns) == 0 && len(known) > 0 {
		return nil, nil, fmt.Errorf("nothing was changed, since the backup cannot know which of its machines you have removed or reinstalled since: %s\n"+
			"Name those that may rejoin with --machine, or give --machine all or --machine none", strings.Join(known, ", "))
	}
	for _, pattern := range patterns {
		names, err := hostrange.Expand(pattern)
		if err != nil {
			return nil, nil, fmt.Errorf("--machine: %w", err)
		}
		for _, name := range names {
			switch {
			case slices.Contains(known, name):
				chosen = append(chosen, name)
			case name == "all":
				chosen = append(chosen, known...)
			case name != "none":
				return nil, nil, fmt.Errorf("nothing was changed, since the backup has no machine %q: it has [%s]", name, strings.Join(known, ", "))
			}
		}
	}
	for _, machine := range cluster.Machines {
		if slices.Contains(chosen, machine.Name) {
			kept = append(kept, machine)
		} else {
			left = append(left, machine.Name)
		}
	}
	return kept, left, nil
}

// dismissMachines deletes the objects of those that were not chosen, and with their pods the tokens that they hold.
func (c *Cluster) dismissMachines(ctx context.Context, names []string) error {
	for _, name := range names {
		if err := c.await(ctx, "the removal of "+name, c.Folder.Keeper(), func(ctx context.Context) error { return c.unregister(ctx, name) }); err != nil {
			return err
		}
	}
	if len(names) > 0 {
		c.report.Printf("These machines stay out until you enroll them again: %s", strings.Join(names, ", "))
	}
	return nil
}

func isLost(path string) bool {
	info, err := os.Stat(path)
	return err != nil || info.Size() == 0
}

// replaceLostLists writes lists by which only the present nodes and a new administrator's credential count.
// With anew it does so even if the backup has no list of users, which may have been begun later.
func (c *Cluster) replaceLostLists(saved *backup.Backup, anew bool) error {
	keys := c.keys()
	if err := disk.MakeFolder(string(keys), 0o700); err != nil {
		return err
	}
	if isLost(revocation.File(keys)) {
		if err := disk.WriteJSON(revocation.File(keys), revocation.Rebuilt(identity.MachineHolders(c.Spec), time.Now())); err != nil {
			return err
		}
	}
	name, err := filepath.Rel(c.Folder.Dir, keys.UsersFile())
	content, hadUsers := saved.Files[name]
	if err != nil || !isLost(keys.UsersFile()) || !hadUsers && !anew {
		return err
	}
	var former identity.Users
	if hadUsers && json.Unmarshal(content, &former) != nil {
		former = identity.Users{Shared: true}
	}
	if err := keys.SaveUsers(identity.Users{AdminGroup: identity.NewGroup(), Shared: former.Shared}); err != nil {
		return err
	}
	if commands := commandsToAdd(former.List, c.Folder.Name, time.Now()); len(commands) > 0 {
		c.report.Warnf("the users' credentials have ended, since the backup cannot know whom you have removed since. Give a new one to each who should have it:\n  %s",
			strings.Join(commands, "\n  "))
	}
	return nil
}

// commandsToAdd gives each user the same role for the days that were left.
func commandsToAdd(users []identity.User, cluster string, now time.Time) (commands []string) {
	const day = 24 * time.Hour
	for _, user := range users {
		if !user.Expires.After(now) {
			continue
		}
		command := fmt.Sprintf("raftup user add %s --name %s --role %s", user.Name, cluster, user.Role)
		if user.Namespace != "" {
			command += " --namespace " + user.Namespace
		}
		commands = append(commands, fmt.Sprintf("%s --expires %dd > %s.kubeconfig", command, (user.Expires.Sub(now)+day-1)/day, user.Name))
	}
	return commands
}
