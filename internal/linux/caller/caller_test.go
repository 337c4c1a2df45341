package caller

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// stranger is in no user database.
var stranger = User{UID: 54321, GID: 54322, Groups: []int{54323}, Home: "/home/stranger"}

func openFolder(t *testing.T) string {
	t.Helper()
	if os.Geteuid() != 0 {
		t.Fatal("this test needs root")
	}
	dir := t.TempDir()
	if err := errors.Join(os.Chmod(filepath.Dir(dir), 0o755), os.Chown(dir, stranger.UID, stranger.GID)); err != nil {
		t.Fatal(err)
	}
	return dir
}

func TestCurrent(t *testing.T) {
	home := openFolder(t)
	for name, test := range map[string]struct {
		env  []string
		uid  int
		home string
	}{
		"root":         {nil, 0, "/root"},
		"sudo":         {[]string{"SUDO_UID=54321", "SUDO_GID=1", "SUDO_HOME=" + home, "SUDO_COMMAND=/usr/bin/make up"}, 54321, home},
		"sudo -E":      {[]string{"SUDO_UID=54321", "SUDO_GID=1", "HOME=" + home}, 54321, home},
		"unknown home": {[]string{"SUDO_UID=54321", "SUDO_GID=1"}, 54321, ""},
		"sudo sh -c":   {[]string{"SUDO_UID=54321", "SUDO_GID=1", "SUDO_COMMAND=/bin/sh -c raftup"}, 54321, ""},
		"sudo -i":      {[]string{"SUDO_UID=54321", "SUDO_GID=1", "SUDO_COMMAND=/bin/bash"}, 0, "/root"},
		"sudo su":      {[]string{"SUDO_UID=54321", "SUDO_GID=1", "SUDO_COMMAND=/usr/bin/su"}, 0, "/root"},
		"doas":         {[]string{"DOAS_USER=nobody"}, 65534, Lookup(65534, 65534).Home},
		"nonsense":     {[]string{"SUDO_UID=-1", "SUDO_GID=x"}, 0, "/root"},
	} {
		t.Run(name, func(t *testing.T) {
			clean := []string{"HOME=/root", "SUDO_UID=", "SUDO_GID=", "SUDO_HOME=", "SUDO_COMMAND=", "DOAS_USER=", "PKEXEC_UID="}
			for _, pair := range append(clean, test.env...) {
				key, value, _ := strings.Cut(pair, "=")
				t.Setenv(key, value)
			}
			if got := Current(); got.UID != test.uid || got.Home != test.home {
				t.Errorf("got %+v, want user %d with home %q", got, test.uid, test.home)
			}
		})
	}
}

func TestDoHasTheUsersRightsOnly(t *testing.T) {
	dir := openFolder(t)
	roots, groups, own := filepath.Join(dir, "root"), filepath.Join(dir, "group"), filepath.Join(dir, "own")
	if err := errors.Join(os.WriteFile(roots, nil, 0o660), os.WriteFile(groups, nil, 0o640), os.Chown(groups, 0, 54323), os.Chmod(roots, 0o660)); err != nil {
		t.Fatal(err)
	}
	read := func(path string) func() error {
		return func() error { _, err := os.ReadFile(path); return err }
	}
	if err := stranger.Do(read(roots)); !errors.Is(err, fs.ErrPermission) {
		t.Errorf("reading root's file: got %v, want a refusal", err)
	}
	if err := stranger.Do(read(groups)); err != nil {
		t.Errorf("reading the file of the user's group: %v", err)
	}
	if err := stranger.Do(func() error { return os.WriteFile(own, nil, 0o600) }); err != nil || !owns(stranger.UID, own) {
		t.Errorf("a new file is not the user's (error: %v)", err)
	}
	for range 50 {
		if err := errors.Join(stranger.Do(read(own)), read(roots)()); err != nil {
			t.Fatalf("root lost its rights: %v", err)
		}
	}
}

func TestCommandRunsAsTheUser(t *testing.T) {
	cmd := stranger.Command(t.Context(), "sh", "-c", `echo $(id -u) $(id -G) "$HOME"`)
	cmd.Dir = openFolder(t)
	out, err := cmd.Output()
	if want := "54321 54322 54323 /home/stranger\n"; err != nil || string(out) != want {
		t.Errorf("got %q, %v; want %q", out, err, want)
	}
}

func TestOnlyAFixedListOutlastsAReboot(t *testing.T) {
	for name, value := range map[string]string{
		"SUDO_UID": "65534", "SUDO_GID": "65534", "SUDO_COMMAND": "raftup create", "DOCKER_CONFIG": "/logins",
		prefix + "PATH": "/home/me/bin", prefix + "AWS_PROFILE": "work", prefix + "AWS_SECRET_ACCESS_KEY": "hidden", "HTTPS_PROXY": "http://me:hidden@proxy",
	} {
		t.Setenv(name, value)
	}
	stored := LastingVariables()
	if strings.Contains(strings.Join(stored, " "), "hidden") {
		t.Errorf("a secret is among %q", stored)
	}
	for _, name := range []string{"SUDO_UID", "DOCKER_CONFIG", prefix + "PATH", prefix + "AWS_PROFILE"} {
		t.Setenv(name, "")
	}
	for _, variable := range stored {
		name, value, _ := strings.Cut(variable, "=")
		t.Setenv(name, value)
	}
	got, err := Current().Command(t.Context(), "/bin/sh", "-c", `echo $(/usr/bin/id -u) $PATH $AWS_PROFILE $DOCKER_CONFIG`).Output()
	if string(got) != "65534 /home/me/bin work /logins\n" {
		t.Errorf("after a reboot, a helper has %q: %v", got, err)
	}
}
