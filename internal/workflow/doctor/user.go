package doctor

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strconv"
	"strings"

	"github.com/kballard/go-shellquote"

	"raftup.dev/raftup/internal/base/checkup"
	"raftup.dev/raftup/internal/linux/caller"
	"raftup.dev/raftup/internal/linux/machine"
	"raftup.dev/raftup/internal/linux/systemd"
	"raftup.dev/raftup/internal/linux/userns"
)

// accountWord names the user in a command.
func accountWord() string {
	return shellquote.Join(cmp.Or(caller.AccountName(), strconv.Itoa(userns.Self().UID)))
}

func checkSubordinateIDs(Needs) checkup.Finding {
	users, usersErr := userns.Users.Ranges(caller.AccountName())
	groups, groupsErr := userns.Groups.Ranges(caller.AccountName())
	if err := cmp.Or(usersErr, groupsErr); err != nil {
		return mendable(err, grantCommand(userns.ForPodNamespaces), "")
	}
	count := min(userns.Total(users), userns.Total(groups))
	if count < userns.ForPodNamespaces {
		return ok("%d; only pods with hostUsers: false need more, which `%s` adds", count, grantCommand(userns.ForPodNamespaces-count))
	}
	return ok("%d", count)
}

// grantCommand does without usermod, which knows only local accounts.
func grantCommand(count int64) string {
	return fmt.Sprintf("echo %s:%d:%d | sudo tee -a %s %s", accountWord(), userns.FirstFree(), count, userns.Users.File, userns.Groups.File)
}

func checkIDPrograms(Needs) checkup.Finding {
	for _, program := range []struct{ name, apt, dnf string }{
		{userns.Users.Program, "uidmap", "shadow-utils"}, {userns.Groups.Program, "uidmap", "shadow-utils"}, {"nsenter", "util-linux", "util-linux"},
	} {
		if _, err := exec.LookPath(program.name); err == nil {
			continue
		}
		command := "sudo apt-get install -y " + program.apt
		if _, err := exec.LookPath("dnf"); err == nil {
			command = "sudo dnf install -y " + program.dnf
		}
		return mendable(fmt.Errorf("%s is not installed", program.name), command, "")
	}
	return ok("newuidmap, newgidmap and nsenter")
}

func checkUserNamespaces(needs Needs) checkup.Finding {
	if userns.Inside() {
		return ok("raftup is root in one of yours")
	}
	namespace, err := userns.New(caller.AccountName())
	switch {
	case err == nil:
		namespace.Close()
	case errors.Is(err, userns.ErrConfined):
		return mendable(err, profileCommand(), "")
	case errors.Is(err, userns.ErrForbidden):
		return forbiddenNamespaces(err)
	case caller.InOtherGroup():
		return failed(errors.New("newuidmap works only with your account's own group, and this shell has another"), "leave the shell that newgrp or sg has started")
	case checkSubordinateIDs(needs).Verdict == checkup.OK && checkIDPrograms(needs).Verdict == checkup.OK:
		return failed(err, "see that newuidmap and newgidmap are setuid root, and that nothing has set no_new_privs for this shell; or use sudo")
	}
	return ok("the kernel allows them")
}

// CheckProfileAtBoot fails if AppArmor allows this executable user namespaces only because of the terminal that it runs in.
func CheckProfileAtBoot() error {
	if userns.Unprivileged() && userns.NeedsProfile() && !strings.HasPrefix(userns.Profile(), "raftup") {
		return fmt.Errorf("--autostart needs an AppArmor profile for this executable: run `%s`", profileCommand())
	}
	return nil
}

// profileCommand installs a profile that allows this executable all that it could do before, and user namespaces.
func profileCommand() string {
	executable, _ := os.Executable() // Without /proc, AppArmor would not have been seen.
	// Each copy of raftup has its own.
	name := fmt.Sprintf("raftup-%.4x", sha256.Sum256([]byte(executable)))
	pattern := strings.NewReplacer(`\`, `\\`, `"`, `\"`, "*", `\*`, "?", `\?`, "[", `\[`, "]", `\]`, "{", `\{`, "}", `\}`, "^", `\^`).Replace(executable)
	profile := fmt.Sprintf(`abi <abi/4.0>, profile %s "%s" flags=(unconfined) { userns, }`, name, pattern)
	return fmt.Sprintf("printf '%%s\\n' %s | sudo tee %s && sudo apparmor_parser --replace %[2]s", shellquote.Join(profile), "/etc/apparmor.d/"+name)
}

func forbiddenNamespaces(cause error) checkup.Finding {
	for _, setting := range []string{"user.max_user_namespaces=15000", "kernel.unprivileged_userns_clone=1"} {
		name, _, _ := strings.Cut(setting, "=")
		if value, err := machine.ReadNumber(settingFile(name)); err == nil && value == 0 {
			return mendable(fmt.Errorf("%w, since %s is 0", userns.ErrForbidden, name), "sudo sysctl -w "+setting, keepSetting)
		}
	}
	return failed(cause, "if this is a container, make it a privileged one; or use sudo")
}

func checkLingering(Needs) checkup.Finding {
	if !systemd.GivesScopes() {
		return ok("no systemd of yours would end a cluster")
	} else if systemd.Lingers(caller.AccountName()) {
		return ok("clusters run on when you log out")
	}
	finding := mendable(errors.New("your clusters stop when you log out, and start by themselves only when you log in"), lingerCommand(), "")
	finding.Verdict = checkup.Warning
	return finding
}

func lingerCommand() string { return "sudo loginctl enable-linger " + accountWord() }
