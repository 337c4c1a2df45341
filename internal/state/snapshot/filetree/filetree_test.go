package filetree

import (
	"archive/tar"
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"
)

// TestMain moves into new namespaces, so no mount or loop device outlives the tests.
func TestMain(m *testing.M) {
	const inside = "FILETREE_TEST_INSIDE"
	if os.Getenv(inside) != "" {
		os.Exit(m.Run())
	}
	self := exec.Command("/proc/self/exe", os.Args[1:]...)
	self.Stdout, self.Stderr, self.Env = os.Stdout, os.Stderr, append(os.Environ(), inside+"=1")
	self.SysProcAttr = &syscall.SysProcAttr{Unshareflags: syscall.CLONE_NEWNS}
	if err := self.Run(); err != nil {
		fmt.Fprintln(os.Stderr, "these tests mount filesystems, and need root:", err)
		os.Exit(1)
	}
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func shell(t testing.TB, dir, script string) string {
	t.Helper()
	cmd := exec.Command("sh", "-ec", script)
	cmd.Dir = dir
	output, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v: %s", script, err, output)
	}
	return strings.TrimSpace(string(output))
}

// newDisk mounts a filesystem of its own, since the temporary folder's may lack attributes.
func newDisk(t *testing.T, mkfs string, megabytes int) string {
	dir := t.TempDir()
	shell(t, dir, fmt.Sprintf("PATH=$PATH:/usr/sbin:/sbin; truncate -s %dM image; %s -q image; mkdir disk; mount -o loop image disk", megabytes, mkfs))
	t.Cleanup(func() { must(t, unix.Unmount(dir+"/disk", unix.MNT_DETACH)) })
	return dir + "/disk"
}

func newFolder(t testing.TB, parent string) string {
	dir, err := os.MkdirTemp(parent, "")
	must(t, err)
	return dir
}

// newSource has one of everything, once to copy and once to share.
func newSource(t *testing.T, disk string) string {
	source := newFolder(t, disk)
	for _, top := range []string{"own", "layer"} {
		dir := filepath.Join(source, top)
		shell(t, source, "mkdir "+top+"; cd "+top+`
			echo text >plain; ln plain second-name; : >empty; echo odd >"$(printf 'not \377 UTF-8\nat all')"
			echo program >setuid; chown 1000:2000 setuid; chmod 4755 setuid; echo program >capable
			truncate -s 1G sparse all-hole; echo middle | dd of=sparse bs=1M seek=500 conv=notrunc status=none; echo end >>sparse
			ln -s /etc/passwd link; chown -h 7:7 link; mkfifo pipe; mknod whiteout c 0 0; mknod disk b 7 200
			mkdir -p opaque closed/inner acl; chmod 0 closed; chmod 3770 opaque; echo inherits-nothing >acl/file
			head -c 20000000 /dev/urandom >large
			touch -h -d '1969-07-20 20:17:40.123456789' plain link opaque`)
		netBindService := "\x01\x00\x00\x02\x00\x04\x00\x00" + strings.Repeat("\x00", 12)
		aclForUser5 := "\x02\x00\x00\x00" + "\x01\x00\x07\x00\xff\xff\xff\xff" + "\x02\x00\x07\x00\x05\x00\x00\x00" +
			"\x04\x00\x05\x00\xff\xff\xff\xff" + "\x10\x00\x07\x00\xff\xff\xff\xff" + "\x20\x00\x00\x00\xff\xff\xff\xff"
		must(t, errors.Join(
			unix.Setxattr(dir+"/opaque", "trusted.overlay.opaque", []byte("y"), 0),
			unix.Setxattr(dir+"/plain", "user.empty", nil, 0),
			unix.Setxattr(dir+"/capable", "security.capability", []byte(netBindService), 0),
			unix.Setxattr(dir+"/acl", "system.posix_acl_default", []byte(aclForUser5), 0),
		))
	}
	return source
}

func shareLayer(name string) Treatment {
	if name == "layer" {
		return Share
	}
	return Copy
}

func capture(t *testing.T, source, disk string) *Tree {
	t.Helper()
	capture := NewCapture(source, newFolder(t, disk))
	must(t, capture.ShareAhead(t.Context(), "vanished"))
	must(t, capture.ShareAhead(t.Context(), "layer"))
	must(t, capture.Run(t.Context(), shareLayer))
	captured, err := capture.Finish(t.Context())
	must(t, err)
	return reparse(t, captured, captured.DataDir)
}

func reparse(t *testing.T, tree *Tree, dataDir string) *Tree {
	t.Helper()
	index, err := tree.Index()
	must(t, err)
	parsed, err := Parse(index, dataDir)
	must(t, err)
	return parsed
}

func restore(t *testing.T, tree *Tree, disk string) string {
	t.Helper()
	target := newFolder(t, disk)
	must(t, tree.Verify(t.Context()))
	must(t, tree.Restore(t.Context(), target))
	return target
}

// portrait is GNU tar's view of a folder, and so owes nothing to this package.
func portrait(t *testing.T, dir string) string {
	archive := shell(t, dir, `tar --sort=name --xattrs --xattrs-include='*' --numeric-owner --sparse --format=posix \
		--pax-option=exthdr.name=%d/%f,delete=atime,delete=ctime --sparse-version=0.0 -cf - own layer`)
	return fmt.Sprintf("%x", sha256.Sum256([]byte(archive)))
}

func sameInode(t *testing.T, a, b string) bool {
	first, firstErr := os.Stat(a)
	second, secondErr := os.Stat(b)
	must(t, errors.Join(firstErr, secondErr))
	return os.SameFile(first, second)
}

func usedMegabytes(t *testing.T, disk string) int {
	var info unix.Statfs_t
	must(t, errors.Join(syncDisk(disk), unix.Statfs(disk, &info)))
	return int((info.Blocks - info.Bfree) * uint64(info.Bsize) / 1e6)
}

func syncDisk(disk string) error { return exec.Command("sync", "-f", disk).Run() }

func TestRestoreIsExactAndIndependent(t *testing.T) {
	for _, test := range []struct {
		mkfs      string
		hardLinks bool
		megabytes int
	}{{"mkfs.ext4 -b 4096", true, 21}, {"mkfs.xfs -m reflink=1", false, 1}} {
		t.Run(test.mkfs, func(t *testing.T) {
			disk := newDisk(t, test.mkfs, 512)
			source := newSource(t, disk)
			want, tree := portrait(t, source), capture(t, source, disk)
			before := usedMegabytes(t, disk)
			first := restore(t, tree, disk)
			if added := usedMegabytes(t, disk) - before; added > test.megabytes {
				t.Errorf("a copy takes %d MB, want %d at most", added, test.megabytes)
			}
			if sameInode(t, source+"/layer/large", first+"/layer/large") != test.hardLinks || sameInode(t, source+"/own/large", first+"/own/large") {
				t.Error("the wrong files are hard links")
			}
			if portrait(t, first) != want {
				t.Fatalf("the copy differs:\n%s", shell(t, disk, "ls -lR --full-time "+source+" "+first))
			}
			shell(t, disk, fmt.Sprintf("echo changed >>%s/own/plain; echo changed >>%s/own/plain; rm -r %[1]s", source, first))
			second := restore(t, tree, disk)
			must(t, os.RemoveAll(tree.DataDir))
			if portrait(t, second) != want {
				t.Error("a copy is harmed by changes to the source and to another copy")
			}
		})
	}
}

func TestExportAndImport(t *testing.T) {
	disk, other := newDisk(t, "mkfs.ext4 -b 4096", 512), newDisk(t, "mkfs.ext4 -b 4096", 512)
	source := newSource(t, disk)
	shell(t, source, "cp layer/large own/large; head -c 4096 own/large >own/block; dd if=own/block of=own/moved bs=4096 seek=9 status=none")
	tree := capture(t, source, disk)
	var stream bytes.Buffer
	archive := tar.NewWriter(&stream)
	must(t, errors.Join(tree.Export(t.Context(), archive), archive.Close()))
	if stream.Len() > 21e6 {
		t.Errorf("the archive has %d bytes: want no holes, and each content once", stream.Len())
	}
	imported := reparse(t, tree, newFolder(t, other))
	must(t, imported.Import(t.Context(), tar.NewReader(&stream)))
	if portrait(t, restore(t, imported, other)) != portrait(t, source) {
		t.Error("the imported copy differs")
	}
	// No hard link crosses filesystems.
	if portrait(t, restore(t, tree, other)) != portrait(t, source) {
		t.Error("the copy on another disk differs")
	}
}

func TestNoWritableNameLeadsToSharedContent(t *testing.T) {
	disk := t.TempDir()
	source := newFolder(t, disk)
	shell(t, source, "mkdir layer volume; echo text >layer/file; ln layer/file volume/file")
	if target := restore(t, capture(t, source, disk), disk); sameInode(t, target+"/volume/file", target+"/layer/file") {
		t.Error("the link is kept")
	}
}

func TestDuplicateIsExactAndSharesContent(t *testing.T) {
	disk := newDisk(t, "mkfs.ext4", 300)
	source, target := newSource(t, disk), newFolder(t, disk)
	must(t, errors.Join(Duplicate(t.Context(), source, "own", target), Duplicate(t.Context(), source, "layer", target)))
	if portrait(t, target) != portrait(t, source) {
		t.Error("the duplicate differs")
	}
	if !sameInode(t, source+"/layer/large", target+"/layer/large") {
		t.Error("a file was copied")
	}
}

func TestFilesThatCronReadsKeepOneName(t *testing.T) {
	disk := newDisk(t, "mkfs.ext4", 300)
	source := newFolder(t, disk)
	shell(t, source, "mkdir -p layer/etc layer/var/spool/cron; echo jobs | tee layer/etc/crontab layer/var/spool/cron/root")
	duplicate := newFolder(t, disk)
	must(t, Duplicate(t.Context(), source, "layer", duplicate))
	for _, dir := range []string{source, duplicate, restore(t, capture(t, source, disk), disk)} {
		if names := shell(t, dir, "stat -c %h layer/etc/crontab layer/var/spool/cron/root"); names != "1\n1" {
			t.Errorf("in %s they have %q names", dir, names)
		}
	}
}

func TestVerifyFindsChanges(t *testing.T) {
	for script, damaged := range map[string]bool{
		"touch *":                            false,
		"for f in *; do echo TEXT >$f; done": true,
		"chmod a-w *":                        false,
		"truncate -s 2 *":                    true,
		"rm *":                               true,
	} {
		for _, top := range []string{"own", "layer"} {
			disk := t.TempDir()
			source := newFolder(t, disk)
			shell(t, source, fmt.Sprintf("mkdir %s; echo text >%[1]s/file; touch -d yesterday %[1]s/file", top))
			tree := capture(t, source, disk)
			shell(t, tree.DataDir, script)
			if err := tree.Verify(t.Context()); errors.Is(err, ErrDamaged) != damaged {
				t.Errorf("after `%s` in %s: %v", script, top, err)
			}
		}
	}
}

func TestCaptureEntersNoMount(t *testing.T) {
	disk := t.TempDir()
	source := newFolder(t, disk)
	shell(t, source, "mkdir ../outside folder; echo secret >../outside/file; : >file; mount --bind ../outside folder; mount --bind ../outside/file file")
	t.Cleanup(func() { shell(t, source, "umount folder file") })
	capture := NewCapture(source, newFolder(t, disk))
	must(t, capture.Run(t.Context(), shareLayer))
	tree, err := capture.Finish(t.Context())
	must(t, err)
	if len(tree.Entries) != 1 || tree.Entries[0].Path != "folder" || len(capture.MountPoints) != 2 {
		t.Errorf("captured %+v, and reported %q", tree.Entries, capture.MountPoints)
	}
}

func TestCaptureLeavesTheReserve(t *testing.T) {
	disk := newDisk(t, "mkfs.ext4 -b 4096 -m 0", 220)
	source := newFolder(t, disk)
	shell(t, source, "head -c 45000000 /dev/zero >file")
	if err := NewCapture(source, newFolder(t, disk)).Run(t.Context(), shareLayer); !errors.Is(err, unix.ENOSPC) {
		t.Fatalf("got %v", err)
	}
	must(t, Space(disk).Check(0))
}

func TestParseRefusesWaysOut(t *testing.T) {
	link, folder := Entry{Path: "link", Kind: Symlink, Target: "/etc"}, Entry{Path: "folder", Kind: Folder}
	for name, entries := range map[string][]Entry{
		"parent":               {{Path: "../file", Kind: File}},
		"parent inside":        {folder, {Path: "folder/../../file", Kind: File}},
		"absolute":             {{Path: "/etc/file", Kind: File}},
		"the top":              {{Path: ".", Kind: Folder, Mode: 0o777}},
		"zero byte":            {{Path: "a\x00b", Kind: File}},
		"through a link":       {link, {Path: "link/file", Kind: File}},
		"link, then folder":    {link, {Path: "link", Kind: Folder}},
		"hard link out":        {{Path: "file", Kind: HardLink, Target: "../../etc/shadow"}},
		"hard link to a link":  {link, {Path: "file", Kind: HardLink, Target: "link"}},
		"hard link via a link": {link, {Path: "file", Kind: HardLink, Target: "link/shadow"}},
		"extent past the end":  {{Path: "file", Kind: File, Size: 5, Data: 1, Digest: make([]byte, 32), Extents: []Extent{{Offset: 4, Length: 1<<63 - 1}}}},
	} {
		index, err := (&Tree{Entries: entries}).Index()
		must(t, err)
		if _, err := Parse(index, ""); err == nil {
			t.Errorf("%s: got %v", name, err)
		}
	}
}
