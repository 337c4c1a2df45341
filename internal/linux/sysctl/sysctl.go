// Package sysctl names kernel settings.
package sysctl

import "strings"

// Setting is a kernel setting, under the name that sysctl has for it.
type Setting struct{ Name, Value string }

// Path is the setting's file.
func (s Setting) Path() string { return "/proc/sys/" + strings.ReplaceAll(s.Name, ".", "/") }

// ForKubelet lists the machine-wide values that the kubelet insists on.
func ForKubelet() []Setting {
	return []Setting{
		{"vm.overcommit_memory", "1"}, {"vm.panic_on_oom", "0"},
		{"kernel.panic", "10"}, {"kernel.panic_on_oops", "1"},
		{"kernel.keys.root_maxkeys", "1000000"}, {"kernel.keys.root_maxbytes", "25000000"},
	}
}
