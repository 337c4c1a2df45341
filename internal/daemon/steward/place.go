package steward

import (
	"slices"

	"raftup.dev/raftup/internal/state/spec"
)

// place gives the new ones among some machines their addresses. Commands leave
// that to the steward, since one on another computer may have taken any that looked free.
func place(stored spec.Cluster, machines []spec.Machine) ([]spec.Machine, error) {
	placed := slices.Clone(machines)
	stored.Machines = slices.Clone(stored.Machines)
	for i, machine := range placed {
		if machine.Address.IsValid() {
			continue
		}
		// With the same key, it is a call that was repeated.
		if known := stored.Machine(machine.Name); known != nil && known.TunnelKey != machine.TunnelKey {
			return nil, errOvertaken
		} else if err := stored.SetMachine(machine); err != nil {
			return nil, err
		} else if err := stored.PlaceMachines(); err != nil {
			return nil, err
		}
		placed[i] = *stored.Machine(machine.Name)
	}
	return placed, nil
}
