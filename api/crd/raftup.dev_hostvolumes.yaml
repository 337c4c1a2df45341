---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
    raftup.dev/revision: "1"
  name: hostvolumes.raftup.dev
spec:
  group: raftup.dev
  names:
    categories:
    - raftup
    kind: HostVolume
    listKind: HostVolumeList
    plural: hostvolumes
    shortNames:
    - hv
    singular: hostvolume
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.phase
      name: Phase
      type: string
    - jsonPath: .status.nodeName
      name: Node
      type: string
    - jsonPath: .spec.plugin
      name: Plugin
      type: string
    - jsonPath: .status.capacity
      name: Capacity
      type: string
    - jsonPath: .spec.claimRef.name
      name: Claim
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .spec.accessModes
      name: Access modes
      priority: 1
      type: string
    - jsonPath: .spec.reclaimPolicy
      name: Reclaim
      priority: 1
      type: string
    - jsonPath: .status.path
      name: Path
      priority: 1
      type: string
    name: v1
    schema:
      openAPIV3Schema:
        description: HostVolume is storage on one node's own disk.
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
            default: {}
            description: HostVolumeSpec says what to make and where it may go.
            properties:
              accessModes:
                default:
                - single-node-writer
                description: AccessModes are the ways in which pods may use the volume.
                items:
                  description: |-
                    AccessMode is single-node-reader-only, single-node-writer,
                    single-node-multi-writer or single-node-single-writer.
                  maxLength: 64
                  type: string
                  x-kubernetes-validations:
                  - message: 'a host volume lives on one node: the valid access modes
                      are single-node-reader-only, single-node-writer, single-node-multi-writer
                      and single-node-single-writer'
                    rule: self in ['single-node-reader-only', 'single-node-writer',
                      'single-node-multi-writer', 'single-node-single-writer']
                maxItems: 4
                minItems: 1
                type: array
                x-kubernetes-list-type: set
              capacity:
                description: Capacity bounds the volume's size.
                properties:
                  max:
                    anyOf:
                    - type: integer
                    - type: string
                    description: Max is the size that the volume must not exceed.
                    maxLength: 32
                    pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                    x-kubernetes-int-or-string: true
                    x-kubernetes-validations:
                    - message: must be a size from 0 to 1Ei, such as 10Gi or 20G
                      rule: string(self).matches('^[0-9.]+([numkKMGTPE]i?|[eE][+-]?[0-9]{1,2})?$')
                        && isQuantity(string(self)) && !quantity(string(self)).isGreaterThan(quantity('1Ei'))
                  min:
                    anyOf:
                    - type: integer
                    - type: string
                    description: Min is the least size that will do.
                    maxLength: 32
                    pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                    x-kubernetes-int-or-string: true
                    x-kubernetes-validations:
                    - message: must be a size from 0 to 1Ei, such as 10Gi or 20G
                      rule: string(self).matches('^[0-9.]+([numkKMGTPE]i?|[eE][+-]?[0-9]{1,2})?$')
                        && isQuantity(string(self)) && !quantity(string(self)).isGreaterThan(quantity('1Ei'))
                type: object
                x-kubernetes-validations:
                - message: max must not be below min
                  rule: '!has(self.min) || !has(self.max) || [string(self.min), string(self.max)].exists(s,
                    !s.matches(''^[0-9.]+([numkKMGTPE]i?|[eE][+-]?[0-9]{1,2})?$''))
                    || sign(quantity(string(self.max))) == 0 || !quantity(string(self.max)).isLessThan(quantity(string(self.min)))'
              claimRef:
                description: ClaimRef is the PersistentVolumeClaim that the volume
                  serves.
                properties:
                  name:
                    maxLength: 253
                    minLength: 1
                    type: string
                  uid:
                    description: UID tells the claim from a later one with the same
                      name.
                    maxLength: 64
                    type: string
                required:
                - name
                type: object
                x-kubernetes-map-type: atomic
              constraints:
                description: Constraints limit placement by Nomad's rules. All must
                  hold.
                items:
                  description: Constraint compares an attribute of a node with a value.
                  properties:
                    attribute:
                      description: Attribute is written as in Nomad, such as ${meta.rack}.
                      maxLength: 512
                      type: string
                    operator:
                      description: Operator is one of Nomad's. It is = when left out.
                      maxLength: 32
                      type: string
                      x-kubernetes-validations:
                      - message: distinct_hosts and distinct_property do not apply
                          to volumes
                        rule: '!(self in [''distinct_hosts'', ''distinct_property''])'
                    value:
                      description: Value is what the attribute is compared with.
                      maxLength: 1024
                      type: string
                  type: object
                maxItems: 64
                type: array
                x-kubernetes-list-type: atomic
              hostPath:
                description: |-
                  HostPath registers a path that already exists on nodeName. No plugin
                  runs, and deleting the volume never touches the data.
                maxLength: 4096
                type: string
                x-kubernetes-validations:
                - message: must be an absolute path
                  rule: self.startsWith('/')
              nodeName:
                description: NodeName puts the volume on this node.
                maxLength: 253
                minLength: 1
                type: string
              nodeSelector:
                description: NodeSelector limits placement to nodes with matching
                  labels.
                properties:
                  matchExpressions:
                    description: matchExpressions is a list of label selector requirements.
                      The requirements are ANDed.
                    items:
                      description: |-
                        A label selector requirement is a selector that contains values, a key, and an operator that
                        relates the key and values.
                      properties:
                        key:
                          description: key is the label key that the selector applies
                            to.
                          type: string
                        operator:
                          description: |-
                            operator represents a key's relationship to a set of values.
                            Valid operators are In, NotIn, Exists and DoesNotExist.
                          type: string
                        values:
                          description: |-
                            values is an array of string values. If the operator is In or NotIn,
                            the values array must be non-empty. If the operator is Exists or DoesNotExist,
                            the values array must be empty. This array is replaced during a strategic
                            merge patch.
                          items:
                            type: string
                          type: array
                          x-kubernetes-list-type: atomic
                      required:
                      - key
                      - operator
                      type: object
                    type: array
                    x-kubernetes-list-type: atomic
                  matchLabels:
                    additionalProperties:
                      type: string
                    description: |-
                      matchLabels is a map of {key,value} pairs. A single {key,value} in the matchLabels
                      map is equivalent to an element of matchExpressions, whose key field is "key", the
                      operator is "In", and the values array contains only "value". The requirements are ANDed.
                    type: object
                type: object
                x-kubernetes-map-type: atomic
              parameters:
                additionalProperties:
                  type: string
                description: Parameters are passed to the plugin.
                maxProperties: 64
                type: object
              plugin:
                description: |-
                  Plugin makes the volume: mkdir, ext4, or an executable in the node's
                  plugin folder. Without plugin and hostPath, mkdir is used.
                maxLength: 63
                pattern: ^[A-Za-z0-9]([A-Za-z0-9._-]*[A-Za-z0-9])?$
                type: string
              pool:
                description: Pool limits placement to the nodes of one pool.
                maxLength: 63
                minLength: 1
                type: string
              reclaimPolicy:
                default: Delete
                description: ReclaimPolicy says what becomes of the volume when its
                  claim is deleted.
                enum:
                - Delete
                - Retain
                type: string
              storageClassName:
                description: StorageClassName is the class of the volume's PersistentVolume.
                maxLength: 253
                type: string
              volumeMode:
                default: Filesystem
                description: VolumeMode says whether pods get a file system or a block
                  device.
                enum:
                - Filesystem
                - Block
                type: string
                x-kubernetes-validations:
                - message: volumeMode cannot be changed
                  rule: self == oldSelf
            type: object
            x-kubernetes-validations:
            - message: hostPath needs nodeName
              rule: '!has(self.hostPath) || has(self.nodeName)'
            - message: plugin cannot be changed
              rule: 'has(self.plugin) ? has(oldSelf.plugin) && self.plugin == oldSelf.plugin
                : !has(oldSelf.plugin)'
            - message: hostPath cannot be changed
              rule: 'has(self.hostPath) ? has(oldSelf.hostPath) && self.hostPath ==
                oldSelf.hostPath : !has(oldSelf.hostPath)'
            - message: pool cannot be changed
              rule: 'has(self.pool) ? has(oldSelf.pool) && self.pool == oldSelf.pool
                : !has(oldSelf.pool)'
            - message: nodeName cannot be changed once it is set
              rule: '!has(oldSelf.nodeName) || has(self.nodeName) && self.nodeName
                == oldSelf.nodeName'
          status:
            description: HostVolumeStatus is what the operator and the volume's node
              report.
            properties:
              capacity:
                anyOf:
                - type: integer
                - type: string
                description: Capacity is the volume's present size.
                pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                x-kubernetes-int-or-string: true
              claimants:
                description: Claimants are the pods that have the volume mounted.
                items:
                  description: Claimant is a pod that has a volume mounted.
                  properties:
                    namespace:
                      description: Namespace is the pod's namespace.
                      type: string
                    pod:
                      description: Pod is the pod's name.
                      type: string
                    readOnly:
                      description: ReadOnly is set when the pod cannot write.
                      type: boolean
                  required:
                  - pod
                  type: object
                type: array
                x-kubernetes-list-type: atomic
              conditions:
                description: Conditions say why the volume is in its phase.
                items:
                  description: Condition contains details for one aspect of the current
                    state of this API Resource.
                  properties:
                    lastTransitionTime:
                      description: |-
                        lastTransitionTime is the last time the condition transitioned from one status to another.
                        This should be when the underlying condition changed.  If that is not known, then using the time when the API field changed is acceptable.
                      format: date-time
                      type: string
                    message:
                      description: |-
                        message is a human readable message indicating details about the transition.
                        This may be an empty string.
                      maxLength: 32768
                      type: string
                    observedGeneration:
                      description: |-
                        observedGeneration represents the .metadata.generation that the condition was set based upon.
                        For instance, if .metadata.generation is currently 12, but the .status.conditions[x].observedGeneration is 9, the condition is out of date
                        with respect to the current state of the instance.
                      format: int64
                      minimum: 0
                      type: integer
                    reason:
                      description: |-
                        reason contains a programmatic identifier indicating the reason for the condition's last transition.
                        Producers of specific condition types may define expected values and meanings for this field,
                        and whether the values are considered a guaranteed API.
                        The value should be a CamelCase string.
                        This field may not be empty.
                      maxLength: 1024
                      minLength: 1
                      pattern: ^[A-Za-z]([A-Za-z0-9_,:]*[A-Za-z0-9_])?$
                      type: string
                    status:
                      description: status of the condition, one of True, False, Unknown.
                      enum:
                      - "True"
                      - "False"
                      - Unknown
                      type: string
                    type:
                      description: type of condition in CamelCase or in foo.example.com/CamelCase.
                      maxLength: 316
                      pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?(([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9])$
                      type: string
                  required:
                  - lastTransitionTime
                  - message
                  - reason
                  - status
                  - type
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              nodeName:
                description: NodeName is the node that the volume was placed on.
                type: string
              observedGeneration:
                description: ObservedGeneration is the generation of the spec that
                  the node has acted on.
                format: int64
                type: integer
              path:
                description: Path is where the data is on the node.
                type: string
              persistentVolumeName:
                description: PersistentVolumeName is the PersistentVolume that stands
                  for this volume.
                type: string
              phase:
                description: Phase sums up the conditions.
                enum:
                - Pending
                - Ready
                - Unavailable
                type: string
              sizeEnforced:
                description: |-
                  SizeEnforced says whether writes beyond the capacity fail. It is absent
                  until the volume has been made.
                type: boolean
              used:
                anyOf:
                - type: integer
                - type: string
                description: Used is how much the volume held when it was last measured.
                pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                x-kubernetes-int-or-string: true
            type: object
        type: object
    selectableFields:
    - jsonPath: .status.nodeName
    served: true
    storage: true
    subresources:
      status: {}
  - additionalPrinterColumns:
    - jsonPath: .status.state
      name: State
      type: string
    - jsonPath: .status.nodeID
      name: Node
      type: string
    - jsonPath: .spec.pluginID
      name: Plugin
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: HostVolume is storage on one node's own disk, described in Nomad's
          terms.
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
            default: {}
            description: HostVolumeSpec says what to make and where it may go.
            properties:
              capabilities:
                default:
                - accessMode: single-node-writer
                  attachmentMode: file-system
                description: |-
                  Capabilities are the ways in which pods may use the volume. A volume has
                  one attachment mode: that of the first capability.
                items:
                  description: Capability is one way to use a volume.
                  properties:
                    accessMode:
                      default: single-node-writer
                      description: |-
                        AccessMode is single-node-reader-only, single-node-writer,
                        single-node-multi-writer or single-node-single-writer.
                      maxLength: 64
                      type: string
                      x-kubernetes-validations:
                      - message: 'a host volume lives on one node: the valid access
                          modes are single-node-reader-only, single-node-writer, single-node-multi-writer
                          and single-node-single-writer'
                        rule: self in ['single-node-reader-only', 'single-node-writer',
                          'single-node-multi-writer', 'single-node-single-writer']
                    attachmentMode:
                      default: file-system
                      description: AttachmentMode is how a volume is attached to a
                        pod.
                      enum:
                      - file-system
                      - block-device
                      type: string
                  type: object
                maxItems: 8
                minItems: 1
                type: array
                x-kubernetes-list-type: atomic
                x-kubernetes-validations:
                - message: the first capability's attachmentMode cannot be changed
                  rule: self[0].attachmentMode == oldSelf[0].attachmentMode
              capacityMax:
                description: CapacityMax is the size that the volume must not exceed.
                maxLength: 32
                type: string
                x-kubernetes-validations:
                - message: must be a size from 0 to 1EiB, such as 10GiB or 20G
                  rule: self.matches('^[0-9]+([.][0-9]+)? ?([kKMGTPE]|[KMGTPE]i)?B?$')
                    && !quantity(self.replace(' ', "").replace('B', "").replace('K',
                    'k').replace('ki', 'Ki')).isGreaterThan(quantity('1Ei'))
              capacityMin:
                description: CapacityMin is the least size that will do.
                maxLength: 32
                type: string
                x-kubernetes-validations:
                - message: must be a size from 0 to 1EiB, such as 10GiB or 20G
                  rule: self.matches('^[0-9]+([.][0-9]+)? ?([kKMGTPE]|[KMGTPE]i)?B?$')
                    && !quantity(self.replace(' ', "").replace('B', "").replace('K',
                    'k').replace('ki', 'Ki')).isGreaterThan(quantity('1Ei'))
              constraints:
                description: Constraints limit placement. All must hold.
                items:
                  description: Constraint compares an attribute of a node with a value.
                  properties:
                    attribute:
                      description: Attribute is written as in Nomad, such as ${meta.rack}.
                      maxLength: 512
                      type: string
                    operator:
                      description: Operator is one of Nomad's. It is = when left out.
                      maxLength: 32
                      type: string
                      x-kubernetes-validations:
                      - message: distinct_hosts and distinct_property do not apply
                          to volumes
                        rule: '!(self in [''distinct_hosts'', ''distinct_property''])'
                    value:
                      description: Value is what the attribute is compared with.
                      maxLength: 1024
                      type: string
                  type: object
                maxItems: 64
                type: array
                x-kubernetes-list-type: atomic
              hostPath:
                description: HostPath registers a path that already exists on nodeID.
                maxLength: 4096
                type: string
                x-kubernetes-validations:
                - message: must be an absolute path
                  rule: self.startsWith('/')
              nodeID:
                description: NodeID puts the volume on the node with this name.
                maxLength: 253
                minLength: 1
                type: string
              nodePool:
                description: NodePool limits placement to the nodes of one pool.
                maxLength: 63
                minLength: 1
                type: string
              parameters:
                additionalProperties:
                  type: string
                description: Parameters are passed to the plugin.
                maxProperties: 64
                type: object
              pluginID:
                description: |-
                  PluginID makes the volume: mkdir, ext4, or an executable in the node's
                  plugin folder. Without pluginID and hostPath, mkdir is used.
                maxLength: 63
                pattern: ^[A-Za-z0-9]([A-Za-z0-9._-]*[A-Za-z0-9])?$
                type: string
            type: object
            x-kubernetes-validations:
            - message: hostPath needs nodeID
              rule: '!has(self.hostPath) || has(self.nodeID)'
            - message: pluginID cannot be changed
              rule: 'has(self.pluginID) ? has(oldSelf.pluginID) && self.pluginID ==
                oldSelf.pluginID : !has(oldSelf.pluginID)'
            - message: hostPath cannot be changed
              rule: 'has(self.hostPath) ? has(oldSelf.hostPath) && self.hostPath ==
                oldSelf.hostPath : !has(oldSelf.hostPath)'
            - message: nodePool cannot be changed
              rule: 'has(self.nodePool) ? has(oldSelf.nodePool) && self.nodePool ==
                oldSelf.nodePool : !has(oldSelf.nodePool)'
            - message: nodeID cannot be changed once it is set
              rule: '!has(oldSelf.nodeID) || has(self.nodeID) && self.nodeID == oldSelf.nodeID'
            - message: capacityMax must not be below capacityMin
              rule: '!has(self.capacityMin) || !has(self.capacityMax) || [self.capacityMin,
                self.capacityMax].exists(s, !s.matches(''^[0-9.]+ ?[kKMGTPE]?i?B?$''))
                || sign(quantity(self.capacityMax.replace('' '', "").replace(''B'',
                "").replace(''K'', ''k'').replace(''ki'', ''Ki''))) == 0 || !quantity(self.capacityMax.replace(''
                '', "").replace(''B'', "").replace(''K'', ''k'').replace(''ki'', ''Ki'')).isLessThan(quantity(self.capacityMin.replace(''
                '', "").replace(''B'', "").replace(''K'', ''k'').replace(''ki'', ''Ki'')))'
          status:
            description: HostVolumeStatus is what the operator and the volume's node
              report.
            properties:
              capacity:
                anyOf:
                - type: integer
                - type: string
                description: Capacity is the volume's present size.
                pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                x-kubernetes-int-or-string: true
              claimants:
                description: Claimants are the pods that have the volume mounted.
                items:
                  description: Claimant is a pod that has a volume mounted.
                  properties:
                    namespace:
                      description: Namespace is the pod's namespace.
                      type: string
                    pod:
                      description: Pod is the pod's name.
                      type: string
                    readOnly:
                      description: ReadOnly is set when the pod cannot write.
                      type: boolean
                  required:
                  - pod
                  type: object
                type: array
                x-kubernetes-list-type: atomic
              conditions:
                description: Conditions say why the volume is in its phase.
                items:
                  description: Condition contains details for one aspect of the current
                    state of this API Resource.
                  properties:
                    lastTransitionTime:
                      description: |-
                        lastTransitionTime is the last time the condition transitioned from one status to another.
                        This should be when the underlying condition changed.  If that is not known, then using the time when the API field changed is acceptable.
                      format: date-time
                      type: string
                    message:
                      description: |-
                        message is a human readable message indicating details about the transition.
                        This may be an empty string.
                      maxLength: 32768
                      type: string
                    observedGeneration:
                      description: |-
                        observedGeneration represents the .metadata.generation that the condition was set based upon.
                        For instance, if .metadata.generation is currently 12, but the .status.conditions[x].observedGeneration is 9, the condition is out of date
                        with respect to the current state of the instance.
                      format: int64
                      minimum: 0
                      type: integer
                    reason:
                      description: |-
                        reason contains a programmatic identifier indicating the reason for the condition's last transition.
                        Producers of specific condition types may define expected values and meanings for this field,
                        and whether the values are considered a guaranteed API.
                        The value should be a CamelCase string.
                        This field may not be empty.
                      maxLength: 1024
                      minLength: 1
                      pattern: ^[A-Za-z]([A-Za-z0-9_,:]*[A-Za-z0-9_])?$
                      type: string
                    status:
                      description: status of the condition, one of True, False, Unknown.
                      enum:
                      - "True"
                      - "False"
                      - Unknown
                      type: string
                    type:
                      description: type of condition in CamelCase or in foo.example.com/CamelCase.
                      maxLength: 316
                      pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?(([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9])$
                      type: string
                  required:
                  - lastTransitionTime
                  - message
                  - reason
                  - status
                  - type
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              nodeID:
                description: NodeID is the name of the node that the volume was placed
                  on.
                type: string
              observedGeneration:
                description: ObservedGeneration is the generation of the spec that
                  the node has acted on.
                format: int64
                type: integer
              path:
                description: Path is where the data is on the node.
                type: string
              persistentVolumeName:
                description: PersistentVolumeName is the PersistentVolume that stands
                  for this volume.
                type: string
              sizeEnforced:
                description: |-
                  SizeEnforced says whether writes beyond the capacity fail. It is absent
                  until the volume has been made.
                type: boolean
              state:
                description: State sums up the conditions.
                enum:
                - pending
                - ready
                - unavailable
                type: string
              used:
                anyOf:
                - type: integer
                - type: string
                description: Used is how much the volume held when it was last measured.
                pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                x-kubernetes-int-or-string: true
              v1Fields:
                additionalProperties:
                  type: string
                description: |-
                  V1Fields repeats the annotations v1.conversion.raftup.dev/*. A client
                  can replace the metadata or the status but never both at once, so one
                  copy survives every write.
                type: object
            type: object
        type: object
    served: true
    storage: false
    subresources:
      status: {}
