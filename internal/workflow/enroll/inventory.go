package enroll

import (
	"cmp"
	"fmt"
	"path/filepath"
	"strings"

	"raftup.dev/raftup/internal/base/textfile"
	"raftup.dev/raftup/internal/linux/caller"
	"raftup.dev/raftup/internal/workflow/enroll/ansible"
)

// Inventory is a file that lists machines, in raftup's own form or in one of Ansible's.
type Inventory struct {
	Path string
	// Limit picks from Ansible's groups and hosts.
	Limit []string
}

// Read returns a request for each machine. What the file says goes before defaults.
func (i Inventory) Read(user caller.User, defaults Request, warnf func(format string, args ...any)) (requests []Request, err error) {
	if err := user.Do(func() error {
		text, err := textfile.Read(i.Path, textfile.MiB)
		if err != nil {
			return err
		}
		// A bare list of hosts is Ansible's as well.
		if !ansible.Recognize(i.Path, string(text)) && (len(i.Limit) == 0 || strings.ContainsAny(string(text), "=@")) {
			if len(i.Limit) > 0 {
				return fmt.Errorf("%s is in raftup's own form, and --limit is for Ansible's: name the machines on the command line", i.Path)
			}
			requests, err = parseLines(i.Path, string(text), defaults)
			return err
		}
		hosts, err := ansible.Read(i.Path, string(text), i.Limit, warnf)
		if err != nil {
			return err
		}
		for _, host := range hosts {
			request, err := defaults.forHost(host, user)
			if err != nil {
				return fmt.Errorf("%s: %s: %w", i.Path, host.Name, err)
			}
			requests = append(requests, request)
		}
		return nil
	}); err != nil {
		return nil, err
	}
	if len(requests) == 0 {
		return nil, fmt.Errorf("%s lists no machine: write one on each line, such as `admin@gpu-01 pool=gpu`", i.Path)
	}
	return requests, nil
}

func (r Request) forHost(host ansible.Host, user caller.User) (_ Request, err error) {
	r.SSH.Destination, r.SSH.User, r.SSH.Port = host.Address, cmp.Or(host.User, r.SSH.User), cmp.Or(host.Port, r.SSH.Port)
	// The path is stored for later commands, which may run in another folder. One with ~NAME is left to ssh.
	if inHome, found := strings.CutPrefix(host.KeyFile, "~/"); found && user.Home != "" {
		r.SSH.Identity = filepath.Join(user.Home, inHome)
	} else if strings.HasPrefix(host.KeyFile, "~") {
		r.SSH.Identity = host.KeyFile
	} else if host.KeyFile != "" {
		r.SSH.Identity, err = filepath.Abs(host.KeyFile)
	}
	return r, cmp.Or(err, r.Validate())
}
