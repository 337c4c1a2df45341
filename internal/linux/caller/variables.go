package caller

import (
	"bytes"
	"fmt"
	"os"
	"slices"
	"strings"

	"raftup.dev/raftup/internal/linux/userns"
)

// kept are the variables that say what a command acts on and how it gets there. sudo drops them all.
var kept = []string{
	"RAFTUP_NAME", "RAFTUP_HOME", "RAFTUP_HISTORY", "RAFTUP_KUBERNETES_MIRROR", "KIND_CLUSTER_NAME", "KUBECONFIG", "SSH_AUTH_SOCK",
	"DOCKER_CONFIG", "DOCKER_CONTEXT", "DOCKER_HOST", "CONTAINER_HOST", "REGISTRY_AUTH_FILE",
	"HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY", "http_proxy", "https_proxy", "no_proxy",
}

// RestoreVariables gives this process the kept variables that its caller had
// before sudo, doas or pkexec. It reports whether those could be read for certain.
func RestoreVariables() (certain bool) {
	current, pid := environment(os.Environ()), os.Getppid()
	var callers environment
	defer func() { remember(callers) }()
	// One sudo may run another.
	for !userns.Unprivileged() && current.elevation() != "" {
		before, found := beforeElevation(pid, current.elevation())
		if !found {
			return false
		}
		isElevator := strings.HasPrefix(before.name, "sudo") || before.name == "doas"
		// The settings of any other process of root's are not the caller's to see.
		if isElevator || !owns(0, fmt.Sprint("/proc/", before.pid)) {
			callers = before.environment
		}
		for _, name := range kept {
			value, had := before.environment.lookup(name)
			if _, has := os.LookupEnv(name); had && !has {
				_ = os.Setenv(name, value) // It was a variable before.
			}
		}
		// sudo was started with the caller's very variables. Where it has made way for the
		// command, as pkexec does, the caller's shell shows only those that it began with.
		if !isElevator {
			return false
		}
		current, pid = before.environment, before.parent
	}
	return true
}

// environment holds entries of the form NAME=VALUE.
type environment []string

func (e environment) lookup(name string) (string, bool) {
	for _, entry := range e {
		if value, found := strings.CutPrefix(entry, name+"="); found {
			return value, true
		}
	}
	return "", false
}

// elevation tells one use of sudo or its like from another. It is empty without
// one, and in a root shell, whose own variables are those that its user sees.
func (e environment) elevation() string {
	command, _ := e.lookup("SUDO_COMMAND")
	if isRootShell(command) && !slices.Contains(strings.Fields(command), "-c") {
		return ""
	}
	var marks []string
	for _, name := range []string{"SUDO_UID", "SUDO_COMMAND", "DOAS_USER", "PKEXEC_UID"} {
		if value, found := e.lookup(name); found {
			marks = append(marks, name+"="+value)
		}
	}
	return strings.Join(marks, "\n")
}

type ancestor struct {
	name        string
	pid, parent int
	environment environment
}

// beforeElevation finds the nearest process, from pid upwards, that was not started under that elevation.
func beforeElevation(pid int, elevation string) (ancestor, bool) {
	for pid > 0 {
		process, err := readAncestor(pid)
		if err != nil {
			break
		} else if process.environment.elevation() != elevation {
			return process, true
		}
		pid = process.parent
	}
	return ancestor{}, false
}

func readAncestor(pid int) (process ancestor, err error) {
	stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	if err != nil {
		return process, err
	}
	// The name is in brackets, and may hold any character.
	end := bytes.LastIndexByte(stat, ')')
	process.pid, process.name = pid, string(stat[bytes.IndexByte(stat, '(')+1:end])
	var state string
	if _, err := fmt.Sscan(string(stat[end+1:]), &state, &process.parent); err != nil {
		return process, err
	}
	entries, err := os.ReadFile(fmt.Sprintf("/proc/%d/environ", pid))
	process.environment = strings.Split(string(entries), "\x00")
	return process, err
}
