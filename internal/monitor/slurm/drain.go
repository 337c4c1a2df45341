package slurm

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
)

// ownReason marks the drains that raftup may undo.
const ownReason = "raftup: node drain"

var errSeveralNodes = errors.New("is several nodes in Slurm")

// Action is what an Order does to a node.
type Action string

// The actions.
const (
	Look   Action = "look"
	Drain  Action = "drain"
	Resume Action = "resume"
)

// Order concerns the first of Names that is a node in Slurm, or else a node's host.
type Order struct {
	Names  []string `json:"names"`
	Action Action   `json:"action"`
}

// Standing is a node's, once an Order has been carried out.
type Standing struct {
	// Node is empty if there is no Slurm, or it knows none of the names.
	Node string `json:"node,omitempty"`
	// OthersReason is why somebody else has taken the node out of service.
	OthersReason string `json:"othersReason,omitempty"`
	// Busy can be true without Jobs, where a site hides those of other users.
	Busy bool     `json:"busy,omitempty"`
	Jobs []string `json:"jobs,omitempty"`
}

// Do drains or resumes a node, unless somebody else has given a reason for its state.
func (c Commands) Do(ctx context.Context, order Order) (Standing, error) {
	node, err := c.find(ctx, order.Names)
	if errors.Is(err, errSeveralNodes) && order.Action == Resume {
		return Standing{}, nil // No drain has touched them.
	} else if node == nil {
		return Standing{}, err
	}
	standing := Standing{Node: node.Name}
	outOfService, own := slices.ContainsFunc(node.Flags, func(flag string) bool { return flag == "drain" || flag == "down" || flag == "fail" }), node.Reason == ownReason
	switch {
	case outOfService && !own:
		standing.OthersReason = node.Reason
	case order.Action == Drain && !own:
		if _, err = c.run(ctx, "scontrol", "update", "NodeName="+node.Name, "State=DRAIN", "Reason="+ownReason); err == nil {
			// A job may have started since the node was looked at.
			return c.Do(ctx, Order{Names: []string{node.Name}, Action: Look})
		}
	case order.Action == Resume && own:
		_, err = c.run(ctx, "scontrol", "update", "NodeName="+node.Name, "State=RESUME")
	}
	if err != nil || order.Action == Resume {
		return standing, err
	}
	jobs, err := c.Jobs(ctx)
	for _, job := range jobs.Items {
		if job.Occupies(node.Name) {
			standing.Jobs = append(standing.Jobs, job.ID)
		}
	}
	standing.Busy = len(standing.Jobs) > 0 || slices.ContainsFunc(node.Flags, func(flag string) bool { return flag == "allocated" || flag == "mixed" || flag == "completing" })
	return standing, err
}

// find takes commands that are installed but have no configuration for no Slurm. One that does not answer is an error.
func (c Commands) find(ctx context.Context, names []string) (*Node, error) {
	nodes, err := c.Nodes(ctx)
	if errors.Is(err, ErrNotInstalled) || err != nil && strings.Contains(err.Error(), "Could not establish a configuration source") {
		return nil, nil
	}
	named := func(name string) *Node {
		if i := slices.IndexFunc(nodes.Items, func(node *Node) bool { return node.Name == name }); i >= 0 {
			return nodes.Items[i]
		}
		return nil
	}
	for _, name := range names {
		if node := named(name); node != nil {
			return node, nil
		}
	}
	if err != nil {
		return nil, err
	}
	// A node's name in Slurm need not be its host's.
	for _, host := range slices.DeleteFunc(slices.Clone(names), func(name string) bool { return name == "" || name[0] == '-' }) {
		output, err := c.run(ctx, "scontrol", "show", "aliases", host)
		switch aliases := strings.Fields(output); {
		case err != nil:
			return nil, err
		case len(aliases) > 1:
			return nil, fmt.Errorf("%s %w, so drain %s yourself and add --force", host, errSeveralNodes, strings.Join(aliases, ", "))
		case len(aliases) == 1:
			return named(aliases[0]), nil
		}
	}
	return nil, nil
}
