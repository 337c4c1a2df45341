package kube

import (
	"cmp"
	"fmt"
	"regexp"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"raftup.dev/raftup/internal/monitor/slurm"
)

// Mapping says how pods are tied to Slurm's jobs, and nodes to Slurm's nodes.
type Mapping struct {
	// JobKeys are the annotations or labels of a pod that may hold its job's id.
	JobKeys []string
	// NodeKeys are the annotations or labels of a node that may hold its name in Slurm.
	NodeKeys []string
	// NodeRules name the nodes that have none of NodeKeys. The first match counts.
	NodeRules []NodeRule
}

// DefaultMapping understands SUNK and Slinky.
func DefaultMapping() Mapping {
	return Mapping{
		JobKeys:  []string{"slurm.coreweave.com/job-id", "scheduler.slinky.slurm.net/slurm-jobid"},
		NodeKeys: []string{"slinky.slurm.net/slurm-nodename"},
	}
}

// NodeRule turns a Kubernetes node's name into Slurm's.
type NodeRule struct {
	pattern     *regexp.Regexp
	replacement string
}

// ParseNodeRule reads PATTERN=NAME. The regular expression must match a whole
// name, and NAME may use its groups as ${1}.
func ParseNodeRule(text string) (NodeRule, error) {
	pattern, replacement, _ := strings.Cut(text, "=")
	if pattern == "" || replacement == "" {
		return NodeRule{}, fmt.Errorf("node name rule %q: use PATTERN=NAME, such as 'worker-(.*)=gpu${1}'", text)
	}
	// Alone first, since a stray bracket could pair up with those that are added.
	compiled, err := regexp.Compile(pattern)
	if err == nil {
		compiled, err = regexp.Compile("^(?:" + pattern + ")$")
	}
	if err != nil {
		return NodeRule{}, fmt.Errorf("node name rule %q: %w", text, err)
	}
	return NodeRule{pattern: compiled, replacement: replacement}, nil
}

// jobID keeps a tag that is no job id as it is, so that rows show the mistake.
func (m Mapping) jobID(pod *metav1.ObjectMeta) string {
	tag := tagged(pod, m.JobKeys)
	if tag == "" {
		return ""
	}
	if id, err := slurm.ParseID(tag); err == nil {
		return id
	}
	return shorten(tag)
}

// slurmNodeOf recognises the pods in which Slinky's operator and SUNK run slurmd.
func slurmNodeOf(pod *corev1.Pod) string {
	if name := pod.Labels["nodeset.slinky.slurm.net/pod-hostname"]; name != "" {
		return name
	}
	// SUNK gives no name, so slurmd goes by the pod's host name.
	if pod.Labels["sunk.coreweave.com/nodeset"] != "" || pod.Labels["sunk.coreweave.com/running"] != "" {
		return cmp.Or(pod.Spec.Hostname, pod.Name)
	}
	return ""
}

// SlurmName returns what Slurm calls a node.
func (m Mapping) SlurmName(node *metav1.ObjectMeta) string {
	if name := tagged(node, m.NodeKeys); name != "" {
		return shorten(name)
	}
	for _, rule := range m.NodeRules {
		if rule.pattern.MatchString(node.Name) {
			return rule.pattern.ReplaceAllString(node.Name, rule.replacement)
		}
	}
	return node.Name
}

func tagged(object *metav1.ObjectMeta, keys []string) string {
	for _, key := range keys {
		if value := object.Annotations[key]; value != "" {
			return value
		}
		if value := object.Labels[key]; value != "" {
			return value
		}
	}
	return ""
}
