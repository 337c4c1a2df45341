package config

// APIVersion names the format of raftup's own configuration file.
const APIVersion = "raftup.dev/v1"

// file is raftup's own format. The JSON Schema in docs is generated from it.
type file struct {
	APIVersion string `json:"apiVersion" jsonschema:"The version of this format."`
	Kind       string `json:"kind" jsonschema:"What the file describes."`

	Name          string                     `json:"name,omitempty" jsonschema:"The cluster's name, unless --name or RAFTUP_NAME gives one."`
	ControlPlanes *int                       `json:"controlPlanes,omitempty" jsonschema:"How many control planes. The default is 1, and 3 outlast the loss of any one."`
	Workers       *int                       `json:"workers,omitempty" jsonschema:"How many workers. The default is the highest number under nodes, or 0."`
	NodeDefaults  nodeSettings               `json:"nodeDefaults,omitempty" jsonschema:"Settings of every node but the machines, also of those added later."`
	Nodes         map[string]nodeSection     `json:"nodes,omitempty" jsonschema:"Settings of single nodes: control-plane, control-plane-2, worker-1 and so on."`
	Machines      map[string]machineSection  `json:"machines,omitempty" jsonschema:"Machines by node name. raftup configure enrolls them, and unenrolls the others."`
	Ports         []portText                 `json:"ports,omitempty" jsonschema:"Ports of the control plane to publish on the host, as [IP:]HOST:NODE[/udp]."`
	HostPorts     []portNumber               `json:"hostPorts,omitempty" jsonschema:"Ports on the host's loopback that pods may reach as host.raftup.internal."`
	RegistryPort  portNumber                 `json:"registryPort,omitempty" jsonschema:"The port on the host's loopback of a registry to push to, which every node pulls from."`
	API           apiSection                 `json:"api,omitempty" jsonschema:"Where the host reaches the API server."`
	Network       networkSection             `json:"network,omitempty" jsonschema:"Address ranges, DNS and the pod network."`
	Registries    map[string]registrySection `json:"registries,omitempty" jsonschema:"How images are pulled, by registry: docker.io, localhost:5001 and so on."`
	LendLogins    []string                   `json:"lendLogins,omitempty" jsonschema:"Registries for which pods still get your login once the cluster has other users."`
	Kubernetes    kubernetesSection          `json:"kubernetes,omitempty" jsonschema:"The version of Kubernetes, and settings that pass through to its programs."`
	Disable       []addonName                `json:"disable,omitempty" jsonschema:"Add-ons to leave out."`

	ScheduleOnControlPlane bool `json:"scheduleOnControlPlane,omitempty" jsonschema:"Let the control plane take pods even when there are workers."`

	Monitor      bool         `json:"monitor,omitempty" jsonschema:"Record the cluster's history for raftup why and raftup dashboard."`
	Autostart    bool         `json:"autostart,omitempty" jsonschema:"Start the cluster at boot, through systemd."`
	RemoveOnStop bool         `json:"removeOnStop,omitempty" jsonschema:"Delete the cluster when it stops, as --rm does."`
	Retain       bool         `json:"retain,omitempty" jsonschema:"Keep a cluster that failed to start, for debugging."`
	Kubeconfig   string       `json:"kubeconfig,omitempty" jsonschema:"The kubeconfig that gets the cluster's entries."`
	Timeout      durationText `json:"timeout,omitempty" jsonschema:"How long create waits, such as 90s or 5m."`
}

type nodeSettings struct {
	commonSettings
	Mounts []mountText `json:"mounts,omitempty" jsonschema:"Host files and folders to show in the node, as HOST:NODE[:ro]."`
}

// commonSettings hold for sandboxes and machines alike.
type commonSettings struct {
	CPUs        cpusText          `json:"cpus,omitempty" jsonschema:"CPUs for the node's pods, such as 2, 0.5 or 500m."`
	Memory      memoryText        `json:"memory,omitempty" jsonschema:"Memory for the node's pods, such as 512Mi or 2Gi."`
	Labels      map[string]string `json:"labels,omitempty" jsonschema:"Labels of the Node object."`
	Taints      []taintText       `json:"taints,omitempty" jsonschema:"Taints of the Node object, as KEY[=VALUE]:EFFECT."`
	KubeletArgs []argText         `json:"kubeletArgs,omitempty" jsonschema:"Extra arguments of the kubelet, as --name=value."`
}

type nodeSection struct {
	nodeSettings
	Ports   []portText `json:"ports,omitempty" jsonschema:"Ports of this node to publish on the host, as [IP:]HOST:NODE[/udp]."`
	Devices []string   `json:"devices,omitempty" jsonschema:"The host's CDI devices to pass in, such as nvidia.com/gpu=0 or nvidia.com/gpu=all."`
}

type machineSection struct {
	SSH  sshSection `json:"ssh,omitempty" jsonschema:"How the machine is reached. What is left out comes from your SSH configuration."`
	Pool string     `json:"pool,omitempty" jsonschema:"The node's pool."`
	commonSettings
	VolumeDirs []string `json:"volumeDirs,omitempty" jsonschema:"Folders on the machine that get its new volumes."`
}

type sshSection struct {
	Destination string     `json:"destination,omitempty" jsonschema:"The machine, as [USER@]HOST. The default is the node's name."`
	User        string     `json:"user,omitempty" jsonschema:"The user to log in as."`
	Port        portNumber `json:"port,omitempty" jsonschema:"The port of its SSH server."`
}

type apiSection struct {
	Address    addressText `json:"address,omitempty" jsonschema:"The host address to listen on. The default is 127.0.0.1."`
	Port       portNumber  `json:"port,omitempty" jsonschema:"The host port to listen on. The default is a free one."`
	ExtraNames []string    `json:"extraNames,omitempty" jsonschema:"Further DNS names and addresses for the API server's certificate."`
}

type networkSection struct {
	Nodes     rangeText `json:"nodes,omitempty" jsonschema:"The IPv4 range of the nodes, /23 or larger."`
	Pods      rangeText `json:"pods,omitempty" jsonschema:"The IPv4 range of the pods. Each node takes a /25 of it."`
	Services  rangeText `json:"services,omitempty" jsonschema:"The IPv4 range of the Services, /28 or larger."`
	Domain    string    `json:"domain,omitempty" jsonschema:"The cluster's DNS domain. The default is cluster.local."`
	DNSSearch []string  `json:"dnsSearch,omitempty" jsonschema:"DNS search domains of the nodes and their pods, in place of the host's."`
	CNI       string    `json:"cni,omitempty" jsonschema:"A manifest that installs your own network plugin, or none to install it later."`
}

type registrySection struct {
	Mirrors    []string `json:"mirrors,omitempty" jsonschema:"URLs to try, in order, before the registry itself."`
	CAFile     string   `json:"caFile,omitempty" jsonschema:"A PEM file with the CA of the registry or its mirrors."`
	PlainHTTP  bool     `json:"plainHTTP,omitempty" jsonschema:"Talk to the registry without TLS."`
	SkipVerify bool     `json:"skipVerify,omitempty" jsonschema:"Accept any certificate."`
}

type kubernetesSection struct {
	Version versionText `json:"version,omitempty" jsonschema:"The version to run, such as 1.34 or 1.34.3. The default is the built-in one."`
	From    string      `json:"from,omitempty" jsonschema:"A folder that holds Kubernetes' programs, so that none is fetched."`
	Mirror  string      `json:"mirror,omitempty" jsonschema:"A URL that stands in for https://dl.k8s.io/release."`

	FeatureGates          map[string]bool `json:"featureGates,omitempty" jsonschema:"Feature gates of every Kubernetes component."`
	RuntimeConfig         map[string]bool `json:"runtimeConfig,omitempty" jsonschema:"APIs to turn on or off, such as api/beta."`
	APIServerArgs         []argText       `json:"apiServerArgs,omitempty" jsonschema:"Extra arguments of kube-apiserver, as --name=value."`
	ControllerManagerArgs []argText       `json:"controllerManagerArgs,omitempty" jsonschema:"Extra arguments of kube-controller-manager, as --name=value."`
	SchedulerArgs         []argText       `json:"schedulerArgs,omitempty" jsonschema:"Extra arguments of kube-scheduler, as --name=value."`
	ProxyArgs             []argText       `json:"proxyArgs,omitempty" jsonschema:"Extra arguments of kube-proxy, as --name=value."`
	EtcdArgs              []argText       `json:"etcdArgs,omitempty" jsonschema:"Extra arguments of etcd, as --name=value."`
}
