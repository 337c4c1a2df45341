# A Prometheus that scrapes a cluster made with the cluster.yaml beside this file.
apiVersion: v1
kind: ConfigMap
metadata: {name: prometheus, namespace: default}
data:
  prometheus.yml: |
    global: {scrape_interval: 10s}
    scrape_configs:
      - job_name: kube-scheduler
        kubernetes_sd_configs: [{role: node, selectors: [{role: node, label: node-role.kubernetes.io/control-plane}]}]
        relabel_configs: [{source_labels: [__meta_kubernetes_node_address_InternalIP], target_label: __address__, replacement: "$1:10259"}]
        scheme: https
        tls_config: {ca_file: /var/run/secrets/kubernetes.io/serviceaccount/ca.crt}
        authorization: {credentials_file: /var/run/secrets/kubernetes.io/serviceaccount/token}
      - job_name: kube-controller-manager
        kubernetes_sd_configs: [{role: node, selectors: [{role: node, label: node-role.kubernetes.io/control-plane}]}]
        relabel_configs: [{source_labels: [__meta_kubernetes_node_address_InternalIP], target_label: __address__, replacement: "$1:10257"}]
        scheme: https
        tls_config: {ca_file: /var/run/secrets/kubernetes.io/serviceaccount/ca.crt}
        authorization: {credentials_file: /var/run/secrets/kubernetes.io/serviceaccount/token}
      - job_name: etcd
        kubernetes_sd_configs: [{role: node, selectors: [{role: node, label: node-role.kubernetes.io/control-plane}]}]
        relabel_configs: [{source_labels: [__meta_kubernetes_node_address_InternalIP], target_label: __address__, replacement: "$1:2381"}]
      - job_name: kube-proxy
        kubernetes_sd_configs: [{role: node}]
        relabel_configs: [{source_labels: [__meta_kubernetes_node_address_InternalIP], target_label: __address__, replacement: "$1:10249"}]
---
apiVersion: v1
kind: ServiceAccount
metadata: {name: prometheus, namespace: default}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: prometheus}
rules:
  - {apiGroups: [""], resources: [nodes], verbs: [list, watch]}
  - {nonResourceURLs: [/metrics], verbs: [get]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: prometheus}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: prometheus}
subjects: [{kind: ServiceAccount, name: prometheus, namespace: default}]
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: prometheus, namespace: default}
spec:
  selector: {matchLabels: {app: prometheus}}
  template:
    metadata: {labels: {app: prometheus}}
    spec:
      serviceAccountName: prometheus
      containers:
        - name: prometheus
          image: quay.io/prometheus/prometheus
          volumeMounts: [{name: config, mountPath: /etc/prometheus}]
      volumes: [{name: config, configMap: {name: prometheus}}]
