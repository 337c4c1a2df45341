apiVersion: v2
name: raftup-operator
description: raftup's operator, which serves the HostVolume API, and optionally its monitor
type: application
version: 0.2.0
# The CRD uses selectable fields.
kubeVersion: ">=1.31.0-0"
