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
          Host holds the public identity of the node with the same name. It has one
          version, so that joining a cluster never depends on a conversion webhook.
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
            description: HostSpec is what a node's certificates are made from.
            properties:
              address:
                description: Address is the node's InternalIP.
                maxLength: 45
                type: string
                x-kubernetes-validations:
                - message: must be an IP address
                  rule: isIP(self)
              lanAddress:
                description: LANAddress is an enrolled machine's address outside the
                  tunnel.
                maxLength: 45
                type: string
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
              site:
                description: Site groups the enrolled machines that talk to each other
                  without the hub.
                maxLength: 63
                type: string
              tunnelKey:
                description: TunnelKey is the public half of an enrolled machine's
                  WireGuard key, in base64.
                maxLength: 44
                type: string
            required:
            - address
            - publicKey
            type: object
          status:
            description: HostStatus is what the cluster's keeper last saw of the node.
            properties:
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
