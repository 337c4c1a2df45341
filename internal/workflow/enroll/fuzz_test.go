package enroll

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"raftup.dev/raftup/internal/linux/caller"
	"raftup.dev/raftup/test/fuzz"
)

// FuzzInventory wants no word of the file to become an option of ssh, and no line to change the defaults.
func FuzzInventory(f *testing.F) {
	path := filepath.Join(f.TempDir(), "inventory")
	fuzz.Check(f, 1000, []string{
		"admin@gpu-01 pool=gpu label=rack=a taint=gpu=true:NoSchedule # first\n10.0.4.17 ssh-user=ubuntu ssh-port=2222\n",
		"gpu-02 node-name=two site=lab address=10.0.0.2 mtu=1400\r\n",
		"[gpus]\ngpu[01:04]:2222 ansible_user='me' # new\n[rack:children]\ngpus\n[rack:vars]\nansible_port=22\n",
		"all:\n  vars: {ansible_user: me}\n  children:\n    gpus:\n      hosts:\n        gpu[a:c]:\n        b: {ansible_host: 10.0.0.2}\n",
	}, func(t *testing.T, input string) {
		if err := os.WriteFile(path, []byte(input), 0o600); err != nil {
			t.Fatal(err)
		}
		defaults := Request{Labels: map[string]string{"rack": "default"}}
		requests, err := Inventory{Path: path}.Read(caller.User{UID: os.Geteuid()}, defaults, t.Logf)
		if err != nil && !strings.HasPrefix(err.Error(), path) || err == nil && len(requests) == 0 {
			t.Fatalf("got no machine, and the error %v", err)
		}
		for _, request := range requests {
			if to := request.SSH.Destination; request.Validate() != nil || to[0] == '-' || strings.ContainsAny(to, " \t\n;$`") {
				t.Fatalf("accepted %+v", request)
			}
		}
		if len(defaults.Labels) != 1 || defaults.Labels["rack"] != "default" {
			t.Fatalf("the defaults are now %v", defaults.Labels)
		}
	})
}

// FuzzFreeRoom wants df's column to be found after any name of a filesystem.
func FuzzFreeRoom(f *testing.F) {
	fuzz.Check(f, 300, []string{"/dev/sda1", "//server/my share 2"}, func(t *testing.T, filesystem string) {
		line := "/" + filesystem + " 9000 6952 2048 78% /opt"
		if enough, short := checkRoom(line, 2<<20), checkRoom(line, 2<<20+1); enough != nil || short == nil {
			t.Fatalf("got %v and %v", enough, short)
		}
	})
}
