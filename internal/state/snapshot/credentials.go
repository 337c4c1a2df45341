package snapshot

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"raftup.dev/raftup/internal/linux/disk"
	"raftup.dev/raftup/internal/state/nodefs"
	"raftup.dev/raftup/internal/state/spec"
)

// ScrubProgram is the name under which the executable does a ScrubJob. It is a
// process of its own, since etcd's code is slow to initialise, and panics on a damaged file.
const ScrubProgram = "snapshot-scrub"

// ScrubJob names the files in which a cluster's credentials lie among other things.
type ScrubJob struct {
	// ScratchDir is empty, and on the files' filesystem.
	ScratchDir string
	// Etcd is the database. The files of its log, by their names there, are merged into it and removed.
	Etcd       string
	EtcdLog    map[string]string
	EtcdPrefix string
	// Containers are containerd's databases.
	Containers []string
	// Texts are logs and such, into which a program may have printed its token.
	Texts []string
	// PackedTexts are rotated logs, which are in gzip or about to be.
	PackedTexts []string
	// Clone is nil for a snapshot, which gets no credentials.
	Clone *CloneKeys
}

// CloneKeys are what takes the place of the origin's credentials.
type CloneKeys struct {
	AuthorityDir string
	// NodeKeys holds each node's public key.
	NodeKeys map[string]string
}

// etcdPaths are in the control plane, and follow the user's arguments.
type etcdPaths struct{ dataDir, database, logDir string }

func etcdOf(cluster *spec.Cluster) etcdPaths {
	inNode := func(dir string) string { return path.Join(nodesDir, cluster.ControlPlane().Name, path.Join("/", dir)) }
	dataDir := cmp.Or(argument(cluster.Kubernetes.EtcdArgs, "--data-dir"), nodefs.StateDir+"/etcd")
	logDir := cmp.Or(argument(cluster.Kubernetes.EtcdArgs, "--wal-dir"), dataDir+"/member/wal")
	return etcdPaths{dataDir: inNode(dataDir), database: inNode(dataDir + "/member/snap/db"), logDir: inNode(logDir)}
}

func (e etcdPaths) isLog(name string) bool {
	return path.Dir(name) == e.logDir && path.Ext(name) == ".wal"
}

// isLeftOver reports what etcd has beside its database and its log, such as the copy of a defragmentation.
func (e etcdPaths) isLeftOver(name string) bool {
	return (within(name, e.dataDir+"/member") || within(name, e.logDir)) && !within(e.database, name) && !within(e.logDir, name) && !e.isLog(name)
}

func argument(args []string, flag string) string {
	for _, arg := range slices.Backward(args) {
		if value, found := strings.CutPrefix(arg, flag+"="); found {
			return value
		}
	}
	return ""
}

// Encrypts reports whether the API server encrypts objects in etcd, where they are then out of a ScrubJob's reach.
func Encrypts(cluster *spec.Cluster) bool {
	return argument(cluster.Kubernetes.APIServerArgs, "--encryption-provider-config") != ""
}

// isCredential reports a path that no snapshot takes, and no clone keeps of an older one.
func isCredential(etcd etcdPaths, name string) bool {
	_, inside, inNode := splitNode(name)
	return name == authorityDir || inNode && (inside == nodefs.CredentialsDir || inside == kubeletKeysDir || slices.Contains(nodefs.KubeadmCredentials, inside)) || etcd.isLeftOver(name)
}

// mayHoldTokens leaves out volumes, since what users keep there is theirs.
func mayHoldTokens(inside string) bool {
	lastWords, _ := path.Match(nodefs.KubeletDir+"/pods/*/containers/*/*", inside)
	return lastWords || within(inside, "/var/log") || within(inside, "/etc/cni")
}

// newScrubJob picks its files from a cluster's, which are given by their names in its folder and where they are now.
func newScrubJob(cluster *spec.Cluster, files map[string]string) ScrubJob {
	etcd := etcdOf(cluster)
	job := ScrubJob{
		Etcd: files[etcd.database], EtcdLog: map[string]string{},
		EtcdPrefix: path.Join("/", cmp.Or(argument(cluster.Kubernetes.APIServerArgs, "--etcd-prefix"), "registry")) + "/",
	}
	for name, file := range files {
		switch _, inside, inNode := splitNode(name); {
		case etcd.isLog(name):
			job.EtcdLog[path.Base(name)] = file
		case inNode && inside == containersFile:
			job.Containers = append(job.Containers, file)
		case inNode && within(inside, "/var/log") && (path.Ext(inside) == ".gz" || path.Ext(inside) == ".tmp"):
			job.PackedTexts = append(job.PackedTexts, file)
		case inNode && mayHoldTokens(inside):
			job.Texts = append(job.Texts, file)
		}
	}
	return job
}

// files lists all that the job may change or remove.
func (j ScrubJob) files() []string {
	files := slices.Concat(j.Containers, j.Texts, j.PackedTexts)
	for _, file := range j.EtcdLog {
		files = append(files, file)
	}
	if j.Etcd != "" {
		files = append(files, j.Etcd)
	}
	return files
}

// run keeps its scratch files in dir.
func (j ScrubJob) run(ctx context.Context, dir string) (err error) {
	if len(j.files()) == 0 {
		return nil
	}
	if j.ScratchDir, err = os.MkdirTemp(dir, "scrub-"); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, disk.RemoveTree(j.ScratchDir)) }()
	input, err := json.Marshal(j)
	if err != nil {
		return err
	}
	cmd := exec.CommandContext(ctx, "/proc/self/exe")
	cmd.Args[0], cmd.Stdin = ScrubProgram, bytes.NewReader(input)
	output, err := cmd.CombinedOutput()
	if ctx.Err() != nil {
		return context.Cause(ctx)
	} else if err != nil {
		cause, _, _ := strings.Cut(strings.TrimSpace(string(output)), "\n")
		return fmt.Errorf("remove the origin's credentials: %s", cmp.Or(cause, err.Error()))
	}
	return nil
}

// Rekey gives a restored cluster the credentials that makeKeys makes. A snapshot of format 1 has brought its origin's along.
func (s *Snapshot) Rekey(ctx context.Context, clusterDir string, makeKeys func() (CloneKeys, error)) error {
	cluster := &s.Manifest.Cluster
	etcd := etcdOf(cluster)
	for i := range s.tree.Entries {
		if name := s.tree.Entries[i].Path; isCredential(etcd, name) {
			if err := disk.RemoveTree(filepath.Join(clusterDir, name)); err != nil {
				return err
			}
		}
	}
	keys, err := makeKeys()
	if err != nil {
		return err
	}
	job := newScrubJob(cluster, s.tree.RestoredFiles(clusterDir))
	job.Clone = &keys
	if s.Manifest.FormatVersion >= firstScrubbedFormat {
		job.Containers, job.Texts, job.PackedTexts = nil, nil, nil
	}
	return job.run(ctx, clusterDir)
}
