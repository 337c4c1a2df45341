package cgroup

import (
	"slices"
	"testing"

	"github.com/moby/sys/mountinfo"
)

func TestFindingOwnCgroup(t *testing.T) {
	const hybrid = "4:cpu,cpuacct:/docker/abc/job\n3:memory:/a:b\n2:net_cls:/\n1:name=systemd:/user.slice\n0::/user.slice\n"
	for name, test := range map[string]struct {
		text    string
		unified bool
		mounts  []*mountinfo.Info
		want    []string
	}{
		"v1, with joined, partly shown and unmounted hierarchies": {hybrid, false, []*mountinfo.Info{
			{FSType: "cgroup", Mountpoint: Mountpoint + "/cpuset", Root: "/", VFSOptions: "rw,cpuset"},
			{FSType: "cgroup", Mountpoint: Mountpoint + "/cpu,cpuacct", Root: "/docker/abc", VFSOptions: "rw,cpu,cpuacct"},
			{FSType: "cgroup", Mountpoint: Mountpoint + "/memory", Root: "/", VFSOptions: "rw,memory"},
			{FSType: "cgroup", Mountpoint: Mountpoint + "/systemd", Root: "/", VFSOptions: "rw,xattr,name=systemd"},
			{FSType: "cgroup2", Mountpoint: Mountpoint + "/unified", Root: "/"},
		}, []string{Mountpoint + "/cpu,cpuacct/job", Mountpoint + "/memory/a:b", Mountpoint + "/systemd/user.slice"}},
		"v2": {"1:net_cls:/\n0::/user.slice\n", true, []*mountinfo.Info{
			{FSType: "cgroup2", Mountpoint: Mountpoint, Root: "/"},
		}, []string{Mountpoint + "/user.slice"}},
	} {
		var got []string
		for _, member := range parseMemberships(test.text, test.unified) {
			if dir, found := member.dir(test.mounts); found {
				got = append(got, dir)
			}
		}
		if !slices.Equal(got, test.want) {
			t.Errorf("%s: got %q, want %q", name, got, test.want)
		}
	}
}
