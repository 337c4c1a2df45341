// Package cli holds raftup's flags and output. The work is done elsewhere.
package cli
