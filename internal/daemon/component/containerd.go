package component

import (
	"github.com/pelletier/go-toml/v2"

	"raftup.dev/raftup/internal/image"
	"raftup.dev/raftup/internal/linux/machine"
	"raftup.dev/raftup/internal/network/cni"
	"raftup.dev/raftup/internal/state/nodeconfig"
	"raftup.dev/raftup/internal/state/nodefs"
)

// The built-in pod network's configuration, and where it notes the addresses that pods have.
const (
	PodNetworkFile = "10-raftup.conflist"
	PodLeasesDir   = nodefs.RunDir + "/cni/leases"
)

// containerdConfig mirrors the keys that raftup sets. Upstream's own types for its plugins are not importable.
type containerdConfig struct {
	Version         int      `toml:"version"`
	Imports         []string `toml:"imports,omitempty"`
	Root            string   `toml:"root"`
	State           string   `toml:"state"`
	DisabledPlugins []string `toml:"disabled_plugins"`
	RequiredPlugins []string `toml:"required_plugins"`
	Plugins         struct {
		GRPC    containerdSocket `toml:"io.containerd.server.v1.grpc"`
		TTRPC   containerdSocket `toml:"io.containerd.server.v1.ttrpc"`
		Images  criImages        `toml:"io.containerd.cri.v1.images"`
		Runtime criRuntime       `toml:"io.containerd.cri.v1.runtime"`
	} `toml:"plugins"`
}

type containerdSocket struct {
	Address string `toml:"address"`
}

type criImages struct {
	Snapshotter  string `toml:"snapshotter"`
	PinnedImages struct {
		Sandbox string `toml:"sandbox"`
	} `toml:"pinned_images"`
	Registry struct {
		ConfigPath string `toml:"config_path"`
	} `toml:"registry"`
}

type criRuntime struct {
	RestrictOOMScoreAdj bool `toml:"restrict_oom_score_adj"`
	// DisableAppArmor keeps a sandbox's profiles out of the host's kernel.
	DisableAppArmor bool `toml:"disable_apparmor"`
	// OwnNetnsDir keeps pods' namespaces out of /run/netns, which other programs use too.
	OwnNetnsDir bool `toml:"netns_mounts_under_state_dir"`
	// StatsPeriod is how often each shim is asked for its containers' CPU use.
	StatsPeriod string `toml:"stats_collect_period"`
	CNI         struct {
		BinDirs []string `toml:"bin_dirs"`
		ConfDir string   `toml:"conf_dir"`
		// InternalLoopback saves running a plugin for each pod.
		InternalLoopback bool `toml:"use_internal_loopback"`
	} `toml:"cni"`
	Containerd struct {
		Runtimes map[string]criHandler `toml:"runtimes"`
	} `toml:"containerd"`
}

type criHandler struct {
	Type    string `toml:"runtime_type"`
	Options struct {
		BinaryName string `toml:"BinaryName"`
		// NoNewKeyring leaves it to raftup-runc to make each container's keyring.
		NoNewKeyring bool `toml:"NoNewKeyring,omitempty"`
	} `toml:"options"`
}

// Containerd is containerd with the pod network's configuration, for a node on the given machine.
func (n Node) Containerd(host machine.Facts) (Program, error) {
	config := containerdConfig{
		Version: 4,
		Root:    nodefs.ContainerdDir,
		State:   nodefs.RunDir + "/containerd",
		DisabledPlugins: []string{
			"io.containerd.snapshotter.v1.blockfile", "io.containerd.snapshotter.v1.erofs", "io.containerd.snapshotter.v1.native",
			"io.containerd.differ.v1.erofs", "io.containerd.internal.v1.opt", "io.containerd.monitor.container.v1.restart",
		},
		// Otherwise it would run on without the kubelet's interface, and hide the cause.
		RequiredPlugins: []string{"io.containerd.grpc.v1.cri"},
	}
	if n.Kind == nodeconfig.Machine {
		// Its socket has a fixed path, which the machine's own containerd may be using.
		config.DisabledPlugins = append(config.DisabledPlugins, "io.containerd.nri.v1.nri")
	}
	plugins := &config.Plugins
	plugins.GRPC.Address = nodefs.ContainerdSocket
	if n.Kind == nodeconfig.Sandbox {
		plugins.GRPC.Address = nodefs.UsualContainerdSocket
	}
	plugins.TTRPC.Address = nodefs.ContainerdSocket + ".ttrpc"
	plugins.Images.Snapshotter = "overlayfs"
	plugins.Images.PinnedImages.Sandbox = image.Pause
	plugins.Images.Registry.ConfigPath = nodefs.RegistryHostsDir
	plugins.Runtime.RestrictOOMScoreAdj = !host.CanLowerOOMScore
	plugins.Runtime.DisableAppArmor = n.Kind == nodeconfig.Sandbox
	plugins.Runtime.StatsPeriod = "10s" // as often as the kubelet's own cAdvisor looks
	runc := criHandler{Type: "io.containerd.runc.v2"}
	runc.Options.BinaryName = nodefs.BinDir + "/raftup-runc"
	runc.Options.NoNewKeyring = host.InUserNamespace
	plugins.Runtime.Containerd.Runtimes = map[string]criHandler{"runc": runc}
	plugins.Runtime.OwnNetnsDir = n.Kind == nodeconfig.Machine
	plugins.Runtime.CNI.InternalLoopback = true
	plugins.Runtime.CNI.BinDirs = []string{nodefs.CNIBinDir, nodefs.BinDir}
	plugins.Runtime.CNI.ConfDir = nodefs.CNIConfigDir

	var files []File
	// A machine's own folders may be another runtime's. In a sandbox, the keeper has put the file where plugins can chain onto it.
	if !n.Network.CustomCNI && n.Kind == nodeconfig.Machine {
		plugins.Runtime.CNI.BinDirs = []string{nodefs.BinDir}
		plugins.Runtime.CNI.ConfDir = nodefs.RunDir + "/cni/net.d"
		network, err := cni.Config(n.Network, n.PodRange, PodLeasesDir, n.Policies)
		if err != nil {
			return Program{}, err
		}
		files = append(files, File{plugins.Runtime.CNI.ConfDir + "/" + PodNetworkFile, network})
	}
	// These are copies, so that a file that is broken later cannot keep containerd from starting.
	for _, dropIn := range n.DropIns {
		file := File{nodefs.RunDir + "/containerd.d/" + dropIn.Name, []byte(dropIn.Text)}
		files, config.Imports = append(files, file), append(config.Imports, file.Path)
	}
	content, err := toml.Marshal(config)
	main := File{nodefs.RunDir + "/containerd.toml", content}
	return Program{Name: nodefs.Containerd, Args: []string{"--config=" + main.Path}, Files: append(files, main)}, err
}
