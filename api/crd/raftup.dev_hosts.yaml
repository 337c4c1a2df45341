---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: hosts.raftup.dev
spec:
  group: raftup.dev
  names:
    categories:
    - raftup
    kind: Host
    listKind: HostList
    plural: hosts
    singular: host
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.address
      name: Address
      type: string
    - jsonPath: .spec.podRange
      name: Pod range
      type: string
    - jsonPath: .spec.pool
      name: Pool
      type: string
    - jsonPath: .status.tunnel
      name: Tunnel
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1
    schema:
      openAPIV3Schema:
        description: |-
          Host holds the public identity of the node with the same name, and all of an
          enrolled machine's settings. It has one version, so that joining a cluster never depends on a conversion webhook.
        properties:
          apiVersion:
            description: |-
              APIVersion defines the versioned schema of this representation of an object.
              Servers should convert recognized schemas to the latest internal value, and
              may reject unrecognized values.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#resources
            type: string
          kind:
            description: |-
              Kind is a string value representing the REST resource this object represents.
              Servers may infer this from the endpoint the client submits requests to.
              Cannot be updated.
              In CamelCase.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#types-kinds
            type: string
          metadata:
            type: object
          spec:
            description: HostSpec is what a node's certificates are made from, and
              what a machine is made to match.
            properties:
              address:
                description: Address is the node's InternalIP.
                maxLength: 45
                type: string
                x-kubernetes-validations:
                - message: must be an IP address
                  rule: isIP(self)
              cpus:
                anyOf:
                - type: integer
                - type: string
                description: CPUs is how many the machine offers to pods. The default
                  is all.
                pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                x-kubernetes-int-or-string: true
              firewall:
                description: Firewall is keep if the machine's own chains must stay
                  as they are.
                enum:
                - open
                - keep
                type: string
              hubEndpoint:
                description: HubEndpoint is the address and port at which the machine
                  first looks for the hub.
                maxLength: 53
                type: string
              kubeletArgs:
                description: KubeletArgs are further arguments of the machine's kubelet,
                  as --name=value.
                items:
                  type: string
                type: array
              kubernetesBuild:
                description: KubernetesBuild names the programs that it should run
                  in place of the release's own. raftup upgrade sets it.
                maxLength: 64
                type: string
              labels:
                additionalProperties:
                  type: string
                description: Labels are put on the machine's Node.
                type: object
              lanAddress:
                description: LANAddress is an enrolled machine's address outside the
                  tunnel.
                maxLength: 45
                type: string
              memory:
                anyOf:
                - type: integer
                - type: string
                description: Memory is how much the machine offers to pods. The default
                  is all.
                pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                x-kubernetes-int-or-string: true
              mtu:
                description: MTU is the largest packet that the machine's tunnel carries.
                format: int32
                maximum: 1380
                minimum: 512
                type: integer
              podRange:
                description: PodRange is the range that the node's pods get their
                  addresses from.
                maxLength: 49
                type: string
                x-kubernetes-validations:
                - message: must be a range such as 10.244.1.0/24
                  rule: isCIDR(self)
              pool:
                description: Pool is the group of nodes that this one belongs to.
                maxLength: 63
                type: string
              publicKey:
                description: PublicKey is the public half of the node's key, in PEM.
                maxLength: 4096
                minLength: 1
                type: string
              release:
                description: Release names the build of raftup that the machine should
                  run. raftup upgrade sets it.
                maxLength: 64
                type: string
              revoked:
                description: Revoked shuts the machine out.
                type: boolean
              role:
                description: Role is control-plane for a machine that is one. Only
                  raftup enroll sets it, since that takes the cluster's keys.
                enum:
                - control-plane
                type: string
              site:
                description: Site groups the enrolled machines that talk to each other
                  without the hub.
                maxLength: 63
                type: string
              ssh:
                description: SSH is how the machine was reached when it was enrolled.
                properties:
                  configFile:
                    description: ConfigFile is a path on the administrator's computer.
                    type: string
                  destination:
                    type: string
                  identity:
                    description: Identity is the path of a key on the administrator's
                      computer.
                    type: string
                  port:
                    format: int32
                    maximum: 65535
                    minimum: 0
                    type: integer
                  user:
                    type: string
                type: object
              taints:
                description: Taints are put on the machine's Node. Each reads KEY[=VALUE]:EFFECT.
                items:
                  type: string
                type: array
              tunnelKey:
                description: TunnelKey is the public half of an enrolled machine's
                  WireGuard key, in base64.
                maxLength: 44
                type: string
              volumeDirs:
                description: VolumeDirs are the folders in which the machine makes
                  new volumes.
                items:
                  type: string
                type: array
            required:
            - address
            - publicKey
            type: object
          status:
            description: HostStatus is what the leader among the control planes last
              saw of the node.
            properties:
              problem:
                description: Problem says why the machine does not match its Host.
                type: string
              release:
                description: Release names the build of raftup that the machine runs.
                type: string
              tunnel:
                description: Tunnel is Connected or Disconnected. A sandbox has no
                  tunnel.
                type: string
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources:
      status: {}
