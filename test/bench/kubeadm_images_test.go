package bench

import (
	"io"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"testing"

	containerd "github.com/containerd/containerd/v2/client"
	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/static"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"github.com/google/go-containerregistry/pkg/v1/types"
	"golang.org/x/sys/unix"

	"raftup.dev/raftup/internal/image"
	"raftup.dev/raftup/internal/image/imagetest"
	"raftup.dev/raftup/internal/linux/machine"
	"raftup.dev/raftup/internal/linux/sandbox"
	"raftup.dev/raftup/internal/network/bridge"
	"raftup.dev/raftup/internal/network/testnet"
	"raftup.dev/raftup/test/harness"
)

// peer is what all of kubeadm's nodes have in common.
type peer struct {
	// Kubernetes and Etcd are versions, and Pause is an image.
	Kubernetes, Etcd, Pause string
	Host                    machine.Facts

	programs string
	// loaded is a containerd folder with every image unpacked.
	loaded string
}

func preparePeer(b *testing.B) *peer {
	p := &peer{programs: filepath.Join(harness.Root(), "bin", "kubeadm", "bin")}
	if _, err := os.Stat(p.programs); err != nil {
		b.Fatalf("kubeadm is not installed: run `make bench`: %v", err)
	}
	output := func(program string, args ...string) string {
		return harness.Run(exec.Command(filepath.Join(p.programs, program), args...)).OK(b)
	}
	version := regexp.MustCompile(`\d+\.\d+\.\d+`).FindString
	p.Kubernetes, p.Etcd = "v"+version(output("kubeadm", "version", "-o", "short")), version(output("etcd", "--version"))
	var err error
	p.Host, err = machine.Inspect()
	harness.Must(b, err)

	names := append(strings.Fields(output("kubeadm", "config", "images", "list", "--kubernetes-version", p.Kubernetes)), image.Hello)
	for i, full := range names {
		switch repository, _, _ := strings.Cut(full, ":"); path.Base(repository) {
		case "etcd":
			names[i] = repository + ":" + p.Etcd
		case "pause":
			p.Pause = full
		}
	}
	p.loadImages(b, names)
	return p
}

// loadImages does in a node of its own what building kind's node image does.
func (p *peer) loadImages(b *testing.B, names []string) {
	hub, node := testnet.Namespace(b), p.newNode(b, "images", 0)
	harness.Must(b, bridge.Setup(hub, node.Network, node.Address))
	harness.Must(b, node.boot(hub))
	client, err := containerd.New(node.socket, containerd.WithDefaultNamespace("k8s.io"))
	harness.Must(b, err)
	defer client.Close()
	for _, full := range names {
		made := p.makeImage(b, full)
		tag, err := name.NewTag(full)
		harness.Must(b, err)
		archive, writer := io.Pipe()
		go func() { writer.CloseWithError(tarball.Write(tag, made, writer)) }()
		imported, err := client.Import(b.Context(), archive)
		harness.Must(b, err)
		harness.Must(b, containerd.NewImage(client, imported[0]).Unpack(b.Context(), "overlayfs"))
	}
	harness.Must(b, node.powerOff())
	p.loaded = node.root + "/var/lib/containerd"
}

// makeImage holds the program that the image is named after. CoreDNS is raftup's,
// since conda-forge's is too old for the configuration that kubeadm gives it.
func (p *peer) makeImage(b *testing.B, full string) v1.Image {
	const programs = "usr/local/bin/"
	program, _, _ := strings.Cut(path.Base(full), ":")
	sources := map[string]string{programs + program: filepath.Join(p.programs, program)}
	switch program {
	case "pause", "hello":
		sources[programs+program] = filepath.Join(harness.Root(), "bin", "helpers", program)
	case "coredns":
		sources[programs+program] = harness.Executable()
	case "kube-apiserver", "kube-controller-manager", "kube-scheduler", "kube-proxy":
		// kube-proxy runs nft, and all four need the dynamic loader that comes with it.
		nft, err := sandbox.FindTool("nft")
		harness.Must(b, err)
		sources[programs+"nft"] = nft
		for _, library := range regexp.MustCompile(`/\S+`).FindAllString(harness.Run(exec.Command("ldd", nft)).OK(b), -1) {
			sources[library[1:]] = library
		}
	}
	files := imagetest.Files{}
	for inside, source := range sources {
		content, err := os.ReadFile(source)
		harness.Must(b, err)
		files[inside] = content
	}
	base, err := mutate.ConfigFile(empty.Image, &v1.ConfigFile{
		OS: "linux", Architecture: runtime.GOARCH, RootFS: v1.RootFS{Type: "layers"},
		Config: v1.Config{Env: []string{"PATH=/usr/local/bin"}, Entrypoint: []string{program}},
	})
	harness.Must(b, err)
	made, err := mutate.AppendLayers(base, static.NewLayer(files.Tar(), types.DockerUncompressedLayer))
	harness.Must(b, err)
	return made
}

// copyImages links the images' files, so that every run finds them in the page cache, as raftup's does.
func (p *peer) copyImages(t testing.TB, nodes []*peerNode) {
	for _, node := range nodes {
		harness.Run(exec.Command("sh", "-ec", `cp -al "$0" "$1"; cd "$0"; cp --remove-destination --parents */*.db "$1"`,
			p.loaded, node.root+"/var/lib/containerd")).OK(t)
	}
	// Or etcd's first fsync would wait for all that.
	folder, err := os.Open(p.loaded)
	harness.Must(t, err)
	defer folder.Close()
	harness.Must(t, unix.Syncfs(int(folder.Fd())))
}
