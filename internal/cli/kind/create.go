package kind

import (
	"bytes"
	"cmp"
	"fmt"
	"io"
	"os"

	"github.com/spf13/cobra"
	"go.yaml.in/yaml/v3"

	"raftup.dev/raftup/internal/base/textfile"
	"raftup.dev/raftup/internal/workflow/config"
)

func (s *session) newCreateCluster() *cobra.Command {
	cmd := &cobra.Command{Use: "cluster", Short: "Create a cluster, and wait until it works", Args: cobra.NoArgs}
	name, flags := addNameFlag(cmd, ""), cmd.Flags()
	file := flags.String("config", "", "kind's configuration `FILE`, or - for standard input")
	image := flags.String("image", "", "an image such as kindest/node:v1.34.3, which only picks the version of Kubernetes")
	kubeconfig := flags.String("kubeconfig", "", "add the cluster to this `FILE` (default: KUBECONFIG, or ~/.kube/config)")
	retain := flags.Bool("retain", false, "keep a cluster that failed to start")
	flags.Duration("wait", 0, "accepted, and changes nothing: the nodes are always Ready when this returns")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		create, named, err := createCall(*file, cmd.InOrStdin())
		name := cmp.Or(name(), named, defaultName)
		if err == nil {
			err = s.checkFree(name)
		}
		if err == nil {
			s.say("Creating cluster %q ...", name)
			if *image != "" {
				create.args = append(create.args, "--kind-image="+*image)
			}
			create.args = append(create.args, "--kind-names", "--name="+name, "--kubeconfig="+*kubeconfig, fmt.Sprint("--retain=", *retain))
			err = s.run(cmd.Context(), create)
		}
		if err != nil {
			return fmt.Errorf("failed to create cluster: %w", err)
		}
		s.say("Set kubectl context to \"kind-%s\"", name)
		return nil
	}
	return cmd
}

func (s *session) checkFree(name string) error {
	_, cluster, err := s.find(name)
	if cluster != nil {
		// Scripts look for these words.
		return fmt.Errorf("node(s) already exist for a cluster with the name %q", name)
	}
	return err
}

// createCall also returns the name that the file gives. What can be read only once is passed on through standard input.
func createCall(file string, stdin io.Reader) (create call, name string, err error) {
	create.args = []string{"create"}
	var text []byte
	switch file {
	case "":
		return create, "", nil
	case "-":
		text, err = textfile.ReadFrom(stdin, "standard input", config.MaxFileSize)
	default:
		text, err = textfile.Read(file, config.MaxFileSize)
	}
	// A name such as /dev/fd/63 means nothing to another process.
	if info, err := os.Lstat(file); err != nil || !info.Mode().IsRegular() || file == "-" {
		file, create.stdin = "-", bytes.NewReader(text)
	}
	create.args = append(create.args, "--config="+file)
	var header struct{ Name string }
	_ = yaml.Unmarshal(text, &header) // create says what is wrong with the file.
	return create, header.Name, err
}
