package volume

import (
	"encoding/json"

	corev1 "k8s.io/api/core/v1"
)

const (
	// ReportAnnotation holds a node's Report, as JSON.
	ReportAnnotation = "raftup.dev/volumes"
	// ReportFormat is the version of Report.
	ReportFormat = 1
)

// Report is what placement needs to know of a node's storage.
type Report struct {
	FormatVersion int `json:"formatVersion"`
	// Disk is the same for nodes whose volumes share a filesystem, as sandboxes do.
	Disk      string `json:"disk"`
	FreeBytes int64  `json:"freeBytes"`
	// KeptBytes is the part of the free room that is not for volumes.
	KeptBytes int64 `json:"keptBytes,omitempty"`
	// Borrowed is set for a sandbox, whose disk is the host's. A plain folder is promised none of that.
	Borrowed bool `json:"borrowed,omitempty"`
	// Problems says, by name, why plugins cannot be used.
	Problems map[string]string `json:"problems,omitempty"`
}

// ReportOf reads a node's report. It finds none in a newer format.
func ReportOf(node *corev1.Node) (report Report, found bool) {
	if err := json.Unmarshal([]byte(node.Annotations[ReportAnnotation]), &report); err != nil || report.FormatVersion > ReportFormat {
		return Report{}, false
	}
	return report, true
}

// NodeReady reports whether a node's kubelet is up.
func NodeReady(node *corev1.Node) bool {
	for _, condition := range node.Status.Conditions {
		if condition.Type == corev1.NodeReady {
			return condition.Status == corev1.ConditionTrue
		}
	}
	return false
}
