package ansible

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"raftup.dev/raftup/internal/state/spec"
	"raftup.dev/raftup/internal/workflow/enroll/openssh"
)

const (
	vaultHeader   = "$ANSIBLE_VAULT"
	groupPriority = "ansible_group_priority"
)

// The spellings of each variable. The first that is set wins, wherever it is set, as in Ansible's ssh plugin.
var (
	addressNames    = []string{"ansible_ssh_host", "ansible_host"}
	userNames       = []string{"ansible_ssh_user", "ansible_user"}
	portNames       = []string{"ansible_ssh_port", "ansible_port"}
	keyNames        = []string{"ansible_ssh_private_key_file", "ansible_private_key_file"}
	connectionNames = []string{"ansible_connection"}
	// optionNames are only warned of, since ssh's options can run commands on this computer.
	optionNames = []string{"ansible_ssh_common_args", "ansible_ssh_extra_args", "ansible_ssh_args"}

	knownNames = slices.Concat(addressNames, userNames, portNames, keyNames, connectionNames, optionNames, []string{groupPriority})
)

type value struct {
	name, text string
	at         place
	// nested is set for a list or a mapping.
	nested bool
}

// variables holds only those that raftup reads, so the others may be anything.
type variables map[string]value

func (v variables) set(name string, to value) {
	if to.name = name; slices.Contains(knownNames, name) {
		v[name] = to
	}
}

func (v variables) merge(later variables) { maps.Copy(v, later) }

func isTemplate(text string) bool {
	return strings.Contains(text, "{{") || strings.Contains(text, "{%") || strings.Contains(text, "{#")
}

// plain returns the zero value if no spelling is set.
func (v variables) plain(names []string) (value, error) {
	for _, name := range names {
		switch found := v[name]; {
		case isTemplate(found.text):
			return found, found.at.errorf("%s is a Jinja template, which raftup does not fill in: write its value", name)
		case strings.Contains(found.text, vaultHeader) || strings.HasPrefix(found.text, "!vault"):
			return found, found.at.errorf("%s is encrypted with Ansible Vault, which raftup cannot open: write its value, or move it to your SSH configuration", name)
		case found.nested:
			return found, found.at.errorf("%s must be a single plain value", name)
		case found.text != "":
			return found, nil
		}
	}
	return value{}, nil
}

// variablesOf follows Ansible's precedence: the file's groups, group_vars, the file's host, host_vars.
func (inv *inventory) variablesOf(member *host) (variables, error) {
	vars, groups := variables{}, inv.groupsOf(member)
	for _, g := range groups {
		vars.merge(g.vars)
	}
	for _, g := range groups {
		beside, err := inv.readBeside("group_vars", g.name)
		if err != nil {
			return nil, err
		}
		vars.merge(beside)
	}
	vars.merge(member.vars)
	beside, err := inv.readBeside("host_vars", member.name)
	vars.merge(beside)
	return vars, err
}

func (inv *inventory) resolve(member *host) (Host, error) {
	vars, err := inv.variablesOf(member)
	if err != nil {
		return Host{}, err
	}
	address, addressErr := vars.plain(addressNames)
	user, userErr := vars.plain(userNames)
	port, portErr := vars.plain(portNames)
	key, keyErr := vars.plain(keyNames)
	connection, connectionErr := vars.plain(connectionNames)
	if err := cmp.Or(connectionErr, addressErr, userErr, portErr, keyErr); err != nil {
		return Host{}, err
	}
	if plugin := connection.text[strings.LastIndexByte(connection.text, '.')+1:]; !slices.Contains([]string{"", "ssh", "smart", "paramiko", "paramiko_ssh"}, plugin) {
		return Host{}, connection.at.errorf("%s is reached through %q, not SSH: leave it out with --limit '!%[1]s'", member.name, connection.text)
	}
	if user.text != "" && openssh.ValidateDestination(user.text) != nil {
		return Host{}, user.at.errorf("%s: %q is not the name of an account", user.name, user.text)
	}
	resolved := Host{Name: member.name, Address: cmp.Or(address.text, member.name), User: user.text, KeyFile: key.text}
	if port.text != "" {
		if resolved.Port, err = spec.ParsePortNumber(port.text); err != nil {
			return Host{}, port.at.errorf("%s: %w", port.name, err)
		}
	}
	for _, name := range optionNames {
		if options := vars[name]; options.text != "" {
			inv.warnOnce(options.at.errorf("%s is not used: put a jump host and other options in ~/.ssh/config or --ssh-config", name).Error())
		}
	}
	return resolved, nil
}

func (inv *inventory) warnOnce(text string) {
	if !inv.warned[text] {
		inv.warned[text] = true
		inv.warnf("%s", text)
	}
}
