# For `promtool test rules`. In each test, the series that are well must stay quiet.
rule_files: [../alerts.yaml]
tests:
  - name: a lost node
    interval: 1m
    input_series:
      - {series: 'raftup_node_ready{node="well"}', values: 1x10}
      - {series: 'raftup_node_ready{node="restarted"}', values: 1 1 1 0 0 1x5}
      - {series: 'raftup_node_ready{node="lost"}', values: 1 1 0x4 1x3}
    alert_rule_test:
      - {alertname: RaftupNodeLost, eval_time: 3m}
      - alertname: RaftupNodeLost
        eval_time: 4m
        exp_alerts:
          - exp_labels: {severity: critical, node: lost}
            exp_annotations:
              summary: Node lost does not respond, or is not ready.
              description: Run `raftup why node lost`, and check the node's power and network.
      - {alertname: RaftupNodeLost, eval_time: 7m}

  - name: a silent source
    interval: 1m
    input_series:
      - {series: 'raftup_monitor_source_up{source="pod"}', values: 0 1 1 0 1x5}
      - {series: 'raftup_monitor_source_up{source="job"}', values: 1 0x4 1x3}
    alert_rule_test:
      - {alertname: RaftupSourceSilent, eval_time: 2m}
      - alertname: RaftupSourceSilent
        eval_time: 3m
        exp_alerts:
          - exp_labels: {severity: critical, source: job}
            exp_annotations:
              summary: The monitor cannot read its source "job", so no alert on that can fire.
              description: The monitor's log has the cause. Check the API server with `raftup status`, or Slurm with `scontrol ping`.
      - {alertname: RaftupSourceSilent, eval_time: 6m}
      - {alertname: RaftupMonitorGone, eval_time: 5m}

  - name: one of two monitors is gone, and the other has moved to a new pod
    interval: 1m
    input_series:
      - {series: 'raftup_monitor_source_up{job="gone", instance="a"}', values: 1 1 stale}
      - {series: 'raftup_monitor_source_up{job="moved", instance="b"}', values: 1 1 stale}
      - {series: 'raftup_monitor_source_up{job="moved", instance="c"}', values: _ _ _ 1x60}
    alert_rule_test:
      - {alertname: RaftupMonitorGone, eval_time: 3m}
      - alertname: RaftupMonitorGone
        eval_time: 1h
        exp_alerts:
          - exp_labels: {severity: critical, job: gone}
            exp_annotations: &gone
              summary: Prometheus gets no metrics from the monitor, so no other alert on its cluster can fire.
              description: Start `raftup monitor --sink prometheus` again, and look at its target in Prometheus.

  - name: the only monitor comes late, and goes
    interval: 1m
    input_series:
      - {series: 'raftup_monitor_source_up{job="raftup"}', values: _x5 1 1 stale}
    alert_rule_test:
      - {alertname: RaftupMonitorGone, eval_time: 3m, exp_alerts: [{exp_labels: {severity: critical}, exp_annotations: *gone}]}
      - {alertname: RaftupMonitorGone, eval_time: 6m}
      - {alertname: RaftupMonitorGone, eval_time: 10m, exp_alerts: [{exp_labels: {severity: critical, job: raftup}, exp_annotations: *gone}]}

  - name: silent vitals
    interval: 1m
    input_series:
      - {series: 'raftup_node_vitals_up{node="booted"}', values: 0 1x5}
      - {series: 'raftup_node_vitals_up{node="mute"}', values: 1 0x5}
    alert_rule_test:
      - {alertname: RaftupVitalsSilent, eval_time: 0m}
      - alertname: RaftupVitalsSilent
        eval_time: 3m
        exp_alerts:
          - exp_labels: {severity: warning, node: mute}
            exp_annotations:
              summary: Node mute has ceased to report its disks, etcd and certificates.
              description: Run `raftup status`. Either etcd is full, the node's agent is down, or a clock is wrong.

  - name: a filling disk
    interval: 1m
    input_series:
      - {series: 'raftup_node_disk_used_bytes{node="ash", path="/data"}', values: 78+1x10}
      - {series: 'raftup_node_disk_size_bytes{node="ash", path="/data"}', values: 100x10}
      - {series: 'raftup_node_disk_used_bytes{node="ash", path="/large"}', values: 790x10}
      - {series: 'raftup_node_disk_size_bytes{node="ash", path="/large"}', values: 1000x10}
      - {series: 'raftup_node_trouble{node="ash", condition="DiskPressure", status="True"}', values: _x8 1 1}
      - {series: 'raftup_node_trouble{node="lost", condition="DiskPressure", status="Unknown"}', values: 1x10}
      - {series: 'raftup_node_trouble{node="elm", condition="MemoryPressure", status="True"}', values: 1x10}
    alert_rule_test:
      - {alertname: RaftupDiskFilling, eval_time: 7m}
      - {alertname: RaftupDiskPressure, eval_time: 7m}
      - alertname: RaftupDiskFilling
        eval_time: 8m
        exp_alerts:
          - exp_labels: {severity: warning, node: ash, path: /data}
            exp_annotations:
              summary: The disk of /data on ash is 86% full.
              description: Delete volumes, pods or files that you do not need on that node, or give it a larger disk.
      - alertname: RaftupDiskPressure
        eval_time: 8m
        exp_alerts:
          - exp_labels: {severity: critical, node: ash, condition: DiskPressure, status: "True"}
            exp_annotations:
              summary: Node ash is short of disk, so it evicts pods and takes no new ones.
              description: Free room on its disk. `raftup why node ash` says since when.

  - name: a filling etcd
    interval: 1m
    input_series:
      - {series: 'raftup_etcd_size_bytes{node="full"}', values: 90x6}
      - {series: 'raftup_etcd_quota_bytes{node="full"}', values: 100x6}
      - {series: 'raftup_etcd_size_bytes{node="tidied"}', values: 82 85 30 50 70 85 30}
      - {series: 'raftup_etcd_quota_bytes{node="tidied"}', values: 100x6}
    alert_rule_test:
      - {alertname: RaftupEtcdFilling, eval_time: 4m}
      - alertname: RaftupEtcdFilling
        eval_time: 5m
        exp_alerts:
          - exp_labels: {severity: critical, node: full}
            exp_annotations:
              summary: etcd on full has used 90% of its quota, at which it refuses writes.
              description: Delete objects that you do not need, or give etcd a larger --quota-backend-bytes.

  # The clock begins at 0. 864600 is 10 days and 10 minutes, 1296000 is 15 days, and 7776600 is 90 days and 10 minutes.
  - name: expiring certificates
    interval: 1m
    input_series:
      - {series: 'raftup_node_certificate_expiry_timestamp_seconds{node="stuck"}', values: 864600x20}
      - {series: 'raftup_node_certificate_expiry_timestamp_seconds{node="due"}', values: 1296000x20}
      - {series: 'raftup_monitor_certificate_expiry_timestamp_seconds{job="old", certificate="client"}', values: 864600x20}
      - {series: 'raftup_monitor_certificate_expiry_timestamp_seconds{job="new", certificate="client"}', values: 1296000x20}
      - {series: 'raftup_monitor_certificate_expiry_timestamp_seconds{job="old", certificate="authority"}', values: 7776600x20}
    alert_rule_test:
      - {alertname: RaftupNodeCertificateExpiring, eval_time: 15m}
      - {alertname: RaftupMonitorCertificateExpiring, eval_time: 15m}
      - {alertname: RaftupAuthorityExpiring, eval_time: 15m}
      - alertname: RaftupNodeCertificateExpiring
        eval_time: 16m
        exp_alerts:
          - exp_labels: {severity: warning, node: stuck}
            exp_annotations:
              summary: Node stuck has not renewed its certificates, which have less than 10 days left.
              description: Run `raftup status`, and read the cause with `raftup node logs stuck agent`.
      - alertname: RaftupMonitorCertificateExpiring
        eval_time: 16m
        exp_alerts:
          - exp_labels: {severity: warning, job: old, certificate: client}
            exp_annotations:
              summary: The certificate in the monitor's kubeconfig has less than 10 days left.
              description: Get a new kubeconfig, as with `raftup user add NAME --replace`, and start the monitor again.
      - alertname: RaftupAuthorityExpiring
        eval_time: 16m
        exp_alerts:
          - exp_labels: {severity: warning, job: old, certificate: authority}
            exp_annotations:
              summary: The cluster's certificate authority has less than 90 days left.
              description: raftup cannot replace its authority, so move the workloads to a new cluster. On other clusters, rotate it.

  - name: lost rows
    interval: 1m
    input_series:
      - {series: 'raftup_monitor_dropped_rows_total{sink="otlp"}', values: 0 0 0 1x30}
      - {series: 'raftup_monitor_dropped_rows_total{sink="history"}', values: 0x30}
      # The monitor was restarted.
      - {series: 'raftup_monitor_dropped_rows_total{sink="file"}', values: 7 7 0x30}
    alert_rule_test:
      - {alertname: RaftupRowsLost, eval_time: 2m}
      - alertname: RaftupRowsLost
        eval_time: 3m
        exp_alerts:
          - exp_labels: {severity: warning, sink: otlp}
            exp_annotations:
              summary: The monitor has lost rows for "otlp" in the last 15 minutes.
              description: The monitor's log has the cause. Mend the receiver or the disk, or raise --retries and --sink-opt buffer.
      - {alertname: RaftupRowsLost, eval_time: 19m}
