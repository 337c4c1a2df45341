// Package caller finds the user behind sudo and acts with that user's rights,
// so that root never reaches a file on their behalf that they could not.
package caller

import (
	"fmt"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"

	"raftup.dev/raftup/internal/linux/userns"
)

// User is an account on this machine.
type User struct {
	UID, GID int
	Groups   []int
	// Name and Home are empty if the account is in no user database.
	Name, Home string
}

// Current returns whoever typed the command: the user behind sudo, doas or
// pkexec, or else the process's own.
func Current() User {
	self := userns.Self()
	if self.UID == 0 {
		if u, found := behindRoot(); found {
			return u
		}
	}
	u := User{UID: self.UID, GID: self.GID, Name: os.Getenv("USER"), Home: os.Getenv("HOME")}
	u.Groups, _ = os.Getgroups()
	if u.Home == "" {
		u.Home = Lookup(u.UID, u.GID).Home
	}
	return u
}

// AccountName is the name of this process's user, or empty if they have none.
var AccountName = sync.OnceValue(func() string {
	if account, found := findAccount(strconv.Itoa(userns.Self().UID)); found {
		return account.Username
	}
	return ""
})

// InOtherGroup reports whether this process's group is not its account's, as after newgrp.
func InOtherGroup() bool {
	account, found := findAccount(strconv.Itoa(userns.Self().UID))
	return found && account.Gid != strconv.Itoa(userns.Self().GID)
}

// Lookup completes a user from the machine's user database.
func Lookup(uid, gid int) User {
	u := User{UID: uid, GID: gid, Groups: []int{gid}}
	account, found := findAccount(strconv.Itoa(uid))
	if !found {
		return u
	}
	u.Name, u.Home = account.Username, account.HomeDir
	for _, group := range groupsOf(account) {
		if id, err := strconv.Atoi(group); err == nil && id != gid {
			u.Groups = append(u.Groups, id)
		}
	}
	return u
}

func behindRoot() (User, bool) {
	if uid, err := strconv.Atoi(os.Getenv("SUDO_UID")); err == nil && uid > 0 {
		gid, err := strconv.Atoi(os.Getenv("SUDO_GID"))
		if err != nil || isRootShell(os.Getenv("SUDO_COMMAND")) {
			return User{}, false
		}
		u := Lookup(uid, gid)
		// sudo -E keeps the user's HOME, and newer versions pass it on as SUDO_HOME.
		for _, home := range []string{os.Getenv("SUDO_HOME"), os.Getenv("HOME")} {
			if owns(uid, home) {
				u.Home = home
			}
		}
		return u, true
	}
	var uid, gid int
	if _, err := fmt.Sscanf(os.Getenv(creatorVariable), "%d:%d", &uid, &gid); err == nil {
		return Lookup(uid, gid), true
	}
	for _, variable := range []string{"DOAS_USER", "PKEXEC_UID"} {
		if account, found := findAccount(os.Getenv(variable)); found {
			uid, _ := strconv.Atoi(account.Uid)
			gid, _ := strconv.Atoi(account.Gid)
			return Lookup(uid, gid), uid != 0
		}
	}
	return User{}, false
}

// isRootShell recognises sudo -i, sudo -s and sudo su. Whoever types there
// also runs kubectl as root, so root is the caller.
func isRootShell(command string) bool {
	words := strings.Fields(command)
	if len(words) == 0 {
		return false
	}
	program := filepath.Base(words[0])
	shells := []string{"sh", "ash", "bash", "dash", "fish", "ksh", "tcsh", "zsh"}
	return program == "su" || len(words) == 1 && slices.Contains(shells, program)
}

func owns(uid int, path string) bool {
	var stat syscall.Stat_t
	return syscall.Stat(path, &stat) == nil && int(stat.Uid) == uid
}

// findAccount takes a name or a number. Without cgo, package user reads only
// /etc/passwd, so directory accounts (LDAP, systemd-homed) come from getent.
func findAccount(key string) (*user.User, bool) {
	if key == "" {
		return nil, false
	}
	for _, lookup := range []func(string) (*user.User, error){user.LookupId, user.Lookup} {
		if account, err := lookup(key); err == nil {
			return account, true
		}
	}
	out, err := exec.Command("getent", "passwd", "--", key).Output()
	fields := strings.Split(strings.TrimSpace(string(out)), ":")
	if err != nil || len(fields) < 6 {
		return nil, false
	}
	return &user.User{Username: fields[0], Uid: fields[2], Gid: fields[3], HomeDir: fields[5]}, true
}

// groupsOf prefers id, which knows directory groups too.
func groupsOf(account *user.User) []string {
	if out, err := exec.Command("id", "-G", "--", account.Username).Output(); err == nil {
		return strings.Fields(string(out))
	}
	groups, _ := account.GroupIds()
	return groups
}
