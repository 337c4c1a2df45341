package ansible

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func sample(t *testing.T, name string) string {
	t.Helper()
	text, err := os.ReadFile(filepath.Join("testdata", name))
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func TestBothFormsReadAlike(t *testing.T) {
	want := []Host{
		{"lone.lab", "lone.lab", "admin", 2200, ""},
		{"2001:db8::1", "2001:db8::1", "admin", 2201, ""},
		{"gpu01", "gpu01", "gpu", 2222, ""},
		{"gpu03", "gpu03", "gpu", 2222, "~/.ssh/cpu"},
		{"gpu09", "10.0.0.9", "nine", 2222, ""},
		{"cpu-a", "cpu-a", "cpu", 2222, "~/.ssh/cpu"},
		{"cpu-b", "cpu-b", "cpu", 2222, "~/.ssh/cpu"},
	}
	for _, name := range []string{"hosts.ini", "hosts.yaml"} {
		text := sample(t, name)
		if got, err := Read("hosts", text, nil, t.Errorf); err != nil || !slices.Equal(got, want) || !Recognize("hosts", text) {
			t.Errorf("%s: got %v, %v", name, got, err)
		}
	}
}

func TestOwnFormIsNotRecognized(t *testing.T) {
	for _, text := range []string{"a\nb", "# [gpus]\nme@a pool=gpu", "[::1]:22", "[1-2]node", "fe80::", "a taint=x:NoSchedule"} {
		if Recognize("hosts", text) {
			t.Errorf("%q is taken for Ansible's", text)
		}
	}
}

func TestLimit(t *testing.T) {
	for limit, want := range map[string]string{
		"gpus": "gpu01 gpu03 gpu09", "cpu-b, lone.lab": "lone.lab cpu-b", "rack,!gpus": "cpu-a cpu-b", "gpus,&cpus": "gpu03",
		"!rack": "lone.lab 2001:db8::1", "ungrouped": "lone.lab 2001:db8::1", "gpu[01,09]": "gpu01 gpu09", "cpu-*": "cpu-a cpu-b",
		"!gpu": `no group or host is named "gpu"`, "gpus,!all": "leaves no host", "": "it is empty",
	} {
		hosts, err := Read("hosts", sample(t, "hosts.ini"), []string{limit}, t.Errorf)
		var names []string
		for _, host := range hosts {
			names = append(names, host.Name)
		}
		if err == nil && strings.Join(names, " ") != want || err != nil && !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %q, %v", limit, names, err)
		}
	}
}

func TestPrecedence(t *testing.T) {
	const base = "[a]\nh\n[b]\nh\n[a:vars]\nansible_user=a\n[b:vars]\nansible_user=b\n"
	for _, c := range []struct {
		more          string
		files         map[string]string
		want, warning string
	}{
		{want: "b"},
		{more: "[a:vars]\nansible_group_priority=2", want: "a"},
		{more: "[b:children]\na", want: "a"},
		{more: "[all:vars]\nansible_ssh_user=old", want: "old"},
		{more: "[a:vars]\nansible_user={{ overridden }}", want: "b"},
		{more: "[a:vars]\nansible_ssh_common_args=-J gate", want: "b", warning: "--ssh-config"},
		{files: map[string]string{"group_vars/all.yml": "ansible_user: all"}, want: "all"},
		{files: map[string]string{"group_vars/all": "ansible_user: all", "group_vars/a/main.yaml": "ansible_user: main"}, want: "main"},
		{more: "[a]\nh ansible_user=own", files: map[string]string{"group_vars/b.yml": "ansible_user: x"}, want: "own"},
		{more: "[a]\nh ansible_user=own", files: map[string]string{"host_vars/h.json": `{"ansible_user": "x"}`}, want: "x"},
		{files: map[string]string{"group_vars/all/vault.yml": "$ANSIBLE_VAULT;1.1;AES256\n61"}, want: "b", warning: "Vault"},
	} {
		dir := t.TempDir()
		for name, text := range c.files {
			path := filepath.Join(dir, name)
			if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
				t.Fatal(err)
			} else if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
				t.Fatal(err)
			}
		}
		var warned string
		hosts, err := Read(filepath.Join(dir, "hosts"), base+c.more, nil, func(format string, args ...any) { warned += fmt.Sprintf(format, args...) })
		if err != nil || hosts[0].User != c.want || !strings.Contains(warned, c.warning) || (warned == "") != (c.warning == "") {
			t.Errorf("%+v: got %v, %v, and the warning %q", c, hosts, err, warned)
		}
	}
}

func TestRefusals(t *testing.T) {
	for text, want := range map[string]string{
		"[a]\nh ansible_user='{{ me }}'":             "hosts:2: ansible_user is a Jinja template",
		"[a]\nh ansible_user={{ me }}":               "hosts:2: this line has a Jinja template",
		"[a]\n{{host}}":                              "Jinja template",
		"[a]\nh\n[a:vars]\nansible_port={{ port }}":  "hosts:4: ansible_port is a Jinja template",
		"[a]\nh:ssh":                                 "ansible_port",
		"[a]\nh ansible_connection=winrm":            "--limit '!h'",
		"[a]\nh x='open":                             "close each quote",
		"[a]\nh ansible_user = me":                   "no space around =",
		"[a:var]":                                    "[GROUP:vars]",
		"[a]\n[b c]":                                 "without spaces",
		"[a]\nh\n[b:vars]\nansible_user=me":          "hosts:3: the group b is not defined",
		"[a:children]\nb":                            "hosts:2: the group b is not defined",
		"[a:children]\nb\n[b:children]\na":           "its own children",
		"[a]\nh[1:9000]\ni[1:9000]":                  "hosts:3: more than 10000",
		"$ANSIBLE_VAULT;1.1;AES256\n61":              "ansible-vault view",
		"a:\n  hosts:\n    h: {ansible_host: [1]}":   "single plain value",
		"a:\n  hosts:\n    h: {ansible_host: {{x}}}": "template",
		"a:\n  hosts:\n  - h":                        "hosts:2: this must be a mapping",
		"a:\n  host:\n    h:":                        "only hosts, vars and children",
		"plugin: amazon.aws.aws_ec2":                 "ansible-inventory --list --yaml",
		"a:\n---\nb:":                                "second document",
		"a:\n  hosts:\n    h:\n      ansible_user: !vault |\n        $ANSIBLE_VAULT;1.1;AES256\n        61": "hosts:4: ansible_user is encrypted",
	} {
		if _, err := Read("hosts", text, nil, t.Errorf); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", text, err, want)
		}
	}
}
