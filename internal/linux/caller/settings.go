package caller

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
)

// The caller's variables travel under a prefix, so that they reach the keeper but change nothing that runs as root.
const (
	prefix = "RAFTUP_CALLER_"
	// creatorVariable holds UID:GID, and stands in for sudo's variables at a start after a reboot.
	creatorVariable = "RAFTUP_CREATOR"
)

// lasting are the settings by which credential helpers are found and find their files. None holds a secret.
var lasting = []string{
	"PATH", "HOME", "XDG_CONFIG_HOME", "DOCKER_CONFIG", "REGISTRY_AUTH_FILE", "GNUPGHOME", "PASSWORD_STORE_DIR",
	"AWS_PROFILE", "AWS_REGION", "AWS_CONFIG_FILE", "AWS_SHARED_CREDENTIALS_FILE", "CLOUDSDK_CONFIG", "AZURE_CONFIG_DIR",
}

// remember keeps the environment of the caller's process for Command, unless an earlier raftup has done so.
func remember(callers environment) {
	if len(remembered()) > 0 {
		return
	}
	for _, entry := range callers {
		if name, value, found := strings.Cut(entry, "="); found && name != "" {
			_ = os.Setenv(prefix+name, value) // It was a variable before.
		}
	}
}

func remembered() (callers environment) {
	for _, entry := range os.Environ() {
		if rest, found := strings.CutPrefix(entry, prefix); found {
			callers = append(callers, rest)
		}
	}
	return callers
}

// settings is the environment of a program that runs for the user. Of two entries with one name, the later counts.
func (u User) settings() environment {
	own := slices.DeleteFunc(os.Environ(), func(entry string) bool { return strings.HasPrefix(entry, prefix) })
	settings := append(slices.Clone(own), "HOME="+u.Home, "USER="+u.Name, "LOGNAME="+u.Name)
	// sudo drops this variable, and rootless Docker and podman need it.
	if dir := "/run/user/" + strconv.Itoa(u.UID); owns(u.UID, dir) {
		settings = append(settings, "XDG_RUNTIME_DIR="+dir)
	}
	settings = append(settings, remembered()...)
	// What was given on sudo's own command line counts most.
	for _, name := range kept {
		if value, found := environment(own).lookup(name); found {
			settings = append(settings, name+"="+value)
		}
	}
	return settings
}

// Getenv returns one of the user's own variables.
func (u User) Getenv(name string) string {
	if value, found := remembered().lookup(name); found && !u.isSelf() {
		return value
	}
	return os.Getenv(name)
}

// find returns where the user's PATH has a program, or else its bare name.
func (u User) find(program string) string {
	path, _ := remembered().lookup("PATH")
	for _, dir := range filepath.SplitList(path) {
		candidate := filepath.Join(dir, program)
		if filepath.IsAbs(dir) && !strings.Contains(program, "/") && u.Do(func() error { _, err := exec.LookPath(candidate); return err }) == nil {
			return candidate
		}
	}
	return program
}

// Outlook differs between callers for whom a keeper would find other logins, or go through other proxies. It may hold secrets.
func Outlook() []string {
	// go test and its like add to the PATH.
	outlook := slices.DeleteFunc(LastingVariables(), func(entry string) bool { return strings.HasPrefix(strings.TrimPrefix(entry, prefix), "PATH=") })
	for _, entry := range os.Environ() {
		name, _, _ := strings.Cut(strings.ToUpper(strings.TrimPrefix(entry, prefix)), "=")
		if cloud, _, _ := strings.Cut(name, "_"); strings.HasSuffix(name, "_PROXY") || slices.Contains([]string{"AWS", "AZURE", "CLOUDSDK", "GOOGLE"}, cloud) {
			outlook = append(outlook, entry)
		}
	}
	slices.Sort(outlook)
	return outlook
}

// LastingVariables let a raftup that root starts after a reboot act for today's caller.
func LastingVariables() (variables []string) {
	user, own := Current(), environment(os.Environ())
	if !user.isSelf() {
		variables = append(variables, fmt.Sprintf("%s=%d:%d", creatorVariable, user.UID, user.GID))
	}
	for _, name := range lasting {
		if value, found := remembered().lookup(name); found && !user.isSelf() {
			variables = append(variables, prefix+name+"="+value)
		}
		if value, found := own.lookup(name); found && (user.isSelf() || slices.Contains(kept, name)) {
			variables = append(variables, name+"="+value)
		}
	}
	return variables
}
