// Package raftuptest gives a Go test a Kubernetes cluster of its own.
//
//	func TestApp(t *testing.T) {
//		cluster := raftuptest.New(t, raftuptest.Options{Workers: 2, Images: []string{"app:dev"}})
//		client := kubernetes.NewForConfigOrDie(cluster.Config)
//		...
//	}
//
// It runs the raftup executable, and links none of Kubernetes but client-go.
package raftuptest

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
)

// Options describe a cluster. The zero value gives one node.
type Options struct {
	// Executable is raftup. The default is $RAFTUP, or else raftup on the PATH.
	Executable string
	// Name is random by default. A cluster that has the name already is left alone, and is an error.
	Name    string
	Workers int
	// From names a snapshot, or a snapshot file, of which the cluster is a clone.
	From string
	// ConfigFile is in raftup's format or in kind's.
	ConfigFile string
	// Args are further arguments of `raftup create`.
	Args []string
	// Images are loaded into the cluster, as by LoadImages.
	Images []string
	// LogDir gets a folder of logs if the test fails. The default is $RAFTUP_LOG_DIR, or else the folder for temporary files.
	LogDir string
}

// Cluster is a running cluster. It ends with this process at the latest, however that ends.
type Cluster struct {
	Name string
	// Config reaches the API as its administrator.
	Config *rest.Config
	// Kubeconfig is the path of a file for the same, which has no other cluster.
	Kubeconfig string

	executable string
	guard      *guard
}

// New makes a cluster, and deletes it when the test ends. If the test has failed by then, it first saves the cluster's logs.
func New(t testing.TB, options Options) *Cluster {
	t.Helper()
	cluster, err := Start(t.Context(), options)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if t.Failed() {
			dir := filepath.Join(cmp.Or(options.LogDir, os.Getenv("RAFTUP_LOG_DIR"), os.TempDir()), cluster.Name+"-logs")
			if err := cluster.SaveLogs(context.Background(), dir); err != nil {
				t.Log(err)
			} else {
				t.Logf("the logs of the cluster's nodes and pods are in %s", dir)
			}
		}
		if err := cluster.Delete(); err != nil {
			t.Error(err)
		}
	})
	return cluster
}

// Start is New for a TestMain. The caller deletes the cluster.
func Start(ctx context.Context, options Options) (*Cluster, error) {
	executable, err := exec.LookPath(cmp.Or(options.Executable, os.Getenv("RAFTUP"), "raftup"))
	if err == nil {
		executable, err = filepath.Abs(executable)
	}
	if err != nil {
		return nil, fmt.Errorf("install raftup, or set RAFTUP to its path: %w", err)
	}
	c := &Cluster{Name: cmp.Or(options.Name, "test-"+strings.ToLower(rand.Text()[:10])), executable: executable}
	if c.guard, err = create(ctx, executable, c.Name, options.createArgs()); err != nil {
		return nil, err
	}
	c.Kubeconfig = c.guard.kubeconfig()
	if c.Config, err = clientcmd.BuildConfigFromFlags("", c.Kubeconfig); err == nil {
		err = c.LoadImages(ctx, options.Images...)
	}
	if err != nil {
		return nil, errors.Join(err, c.Delete())
	}
	return c, nil
}

func (o Options) createArgs() (args []string) {
	if o.Workers != 0 {
		args = append(args, "--workers="+strconv.Itoa(o.Workers))
	}
	if o.From != "" {
		args = append(args, "--from="+o.From)
	}
	if o.ConfigFile != "" {
		args = append(args, "--config="+o.ConfigFile)
	}
	return append(args, o.Args...)
}

// Run runs a raftup command on the cluster, such as "node", "stop", "worker-1", and returns its standard output.
func (c *Cluster) Run(ctx context.Context, args ...string) (string, error) {
	cmd := exec.CommandContext(ctx, c.executable, args...)
	cmd.Env = append(cmd.Environ(), "RAFTUP_NAME="+c.Name)
	// After an interrupt, raftup undoes what it had begun.
	cmd.Cancel = func() error { return cmd.Process.Signal(os.Interrupt) }
	var complaint strings.Builder
	cmd.Stderr = &complaint
	output, err := cmd.Output()
	if err != nil {
		err = fmt.Errorf("raftup %s: %w\n%s", strings.Join(args, " "), err, &complaint)
	}
	return string(output), err
}

// LoadImages puts images on every node. Each is a name in Docker, podman or a registry, or the path of an archive.
func (c *Cluster) LoadImages(ctx context.Context, images ...string) error {
	if len(images) == 0 {
		return nil
	}
	_, err := c.Run(ctx, append([]string{"load-image", "--"}, images...)...)
	return err
}

// Restore puts the cluster back to a snapshot. Config stays valid.
func (c *Cluster) Restore(ctx context.Context, snapshot string) error {
	_, err := c.Run(ctx, "snapshot", "restore", "--yes", "--", snapshot)
	return err
}

// SaveLogs copies the logs of every node and pod to a folder.
func (c *Cluster) SaveLogs(ctx context.Context, dir string) error {
	_, err := c.Run(ctx, "kind", "export", "logs", "--name", c.Name, "--", dir)
	return err
}

// Delete deletes the cluster with its data. It can be called again.
func (c *Cluster) Delete() error { return c.guard.release() }
