package openssh

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"raftup.dev/raftup/internal/linux/caller"
	"raftup.dev/raftup/internal/state/spec"
)

func standIn(t *testing.T, dir, name, script string) string {
	t.Helper()
	path := filepath.Join(dir, name)
	if err := os.WriteFile(path, []byte("#!/bin/sh\ncd "+dir+"\n"+script), 0o700); err != nil {
		t.Fatal(err)
	}
	return path
}

// clientOf has a stand-in for ssh that runs login for a new connection, and commands on this machine.
func clientOf(t *testing.T, dir, login string) *Client {
	return &Client{User: caller.User{UID: os.Geteuid(), GID: os.Getegid()}, program: standIn(t, dir, "pretend-remote",
		`if [ "$3" != -M ]; then for last; do :; done; exec sh -c "$last"; fi`+"\n"+login+"\n"+`touch "$6"; exec sleep 30`)}
}

func TestOnlyADroppedLoginIsRepeated(t *testing.T) {
	const dropped = "kex_exchange_identification: read: Connection reset by peer\r\nConnection reset by 192.0.2.1 port 22\r\n"
	const viaJump = "Connection closed by UNKNOWN port 65535\r\n"
	for complaint, repeated := range map[string]bool{
		dropped: true, dropped + viaJump: true,
		"me@gate: Permission denied (publickey).\r\n" + viaJump: false, "stdio forwarding failed\r\n" + viaJump: false,
	} {
		client := clientOf(t, t.TempDir(), "if mkdir first 2>/dev/null; then printf '"+complaint+"' >&2; exit 255; fi")
		conn, err := client.Connect(t.Context(), spec.SSH{Destination: "made-up.invalid"})
		if err == nil {
			conn.Close()
		}
		if (err == nil) != repeated {
			t.Errorf("%q: got %v", complaint, err)
		}
	}
}

func TestLoginsTakeTurns(t *testing.T) {
	dir := t.TempDir()
	client := clientOf(t, dir, `touch in.$$; sleep 0.2; [ $(ls | grep -c '^in') -le 10 ] || touch crowded; rm in.$$`)
	var group sync.WaitGroup
	for range 24 {
		group.Go(func() {
			if conn, err := client.Connect(t.Context(), spec.SSH{Destination: "made-up.invalid"}); err != nil {
				t.Error(err)
			} else {
				conn.Close()
			}
		})
	}
	group.Wait()
	if _, err := os.Stat(filepath.Join(dir, "crowded")); err == nil {
		t.Error("more logged in at once than sshd allows by default")
	}
}

func TestScriptSurvivesASudoThatReadsAhead(t *testing.T) {
	dir := t.TempDir()
	conn, err := clientOf(t, dir, ":").Connect(t.Context(), spec.SSH{Destination: "made-up.invalid"})
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()
	conn.password = "secret\n"
	for _, reads := range []string{`sleep 0.2; [ "$(dd bs=4096 count=1 2>/dev/null)" = secret ] || exit 1`, "echo asks for none"} {
		conn.elevate = standIn(t, dir, "pretend-elevate", reads+"\n"+`exec "$@"`) + " "
		if lines, err := conn.Run(t.Context(), "echo ran"); err != nil || !slices.Equal(lines, []string{"ran"}) {
			t.Errorf("%s: got %s, %v", reads, strings.Join(lines, "|"), err)
		}
	}
}
