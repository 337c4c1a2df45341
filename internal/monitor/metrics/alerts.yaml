# Alerts on the metrics of `raftup monitor --sink prometheus`, for Prometheus 2.26 or later.
# Scrape each cluster's monitor under a job name of its own.
groups:
  - name: raftup
    rules:
      - alert: RaftupNodeLost
        expr: raftup_node_ready == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: Node {{ $labels.node }} does not respond, or is not ready.
          description: Run `raftup why node {{ $labels.node }}`, and check the node's power and network.

      - alert: RaftupSourceSilent
        expr: raftup_monitor_source_up == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: The monitor cannot read its source "{{ $labels.source }}", so no alert on that can fire.
          description: The monitor's log has the cause. Check the API server with `raftup status`, or Slurm with `scontrol ping`.

      - alert: RaftupMonitorGone
        # The first part names the job. The second is for a monitor that was never seen, or not for a day.
        expr: |
          (group by (job) (last_over_time(raftup_monitor_source_up[1d])) unless group by (job) (raftup_monitor_source_up))
          or on () absent(raftup_monitor_source_up)
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: Prometheus gets no metrics from the monitor, so no other alert on its cluster can fire.
          description: Start `raftup monitor --sink prometheus` again, and look at its target in Prometheus.

      - alert: RaftupVitalsSilent
        expr: raftup_node_vitals_up == 0
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: Node {{ $labels.node }} has ceased to report its disks, etcd and certificates.
          description: Run `raftup status`. Either etcd is full, the node's agent is down, or a clock is wrong.

      - alert: RaftupDiskFilling
        # A machine's kubelet evicts pods at 85%.
        expr: raftup_node_disk_used_bytes / raftup_node_disk_size_bytes > 0.8
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: The disk of {{ $labels.path }} on {{ $labels.node }} is {{ $value | humanizePercentage }} full.
          description: Delete volumes, pods or files that you do not need on that node, or give it a larger disk.

      - alert: RaftupDiskPressure
        expr: raftup_node_trouble{condition="DiskPressure", status="True"}
        labels: {severity: critical}
        annotations:
          summary: Node {{ $labels.node }} is short of disk, so it evicts pods and takes no new ones.
          description: Free room on its disk. `raftup why node {{ $labels.node }}` says since when.

      - alert: RaftupEtcdFilling
        # raftup tidies etcd at this level, so what stays above it is in use.
        expr: raftup_etcd_size_bytes / raftup_etcd_quota_bytes > 0.8
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: etcd on {{ $labels.node }} has used {{ $value | humanizePercentage }} of its quota, at which it refuses writes.
          description: Delete objects that you do not need, or give etcd a larger --quota-backend-bytes.

      - alert: RaftupNodeCertificateExpiring
        # A node renews them with 15 days left.
        expr: raftup_node_certificate_expiry_timestamp_seconds - time() < 10 * 86400
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Node {{ $labels.node }} has not renewed its certificates, which have less than 10 days left.
          description: Run `raftup status`, and read the cause with `raftup node logs {{ $labels.node }} agent`.

      - alert: RaftupMonitorCertificateExpiring
        expr: raftup_monitor_certificate_expiry_timestamp_seconds{certificate="client"} - time() < 10 * 86400
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: The certificate in the monitor's kubeconfig has less than 10 days left.
          description: Get a new kubeconfig, as with `raftup user add NAME --replace`, and start the monitor again.

      - alert: RaftupAuthorityExpiring
        expr: raftup_monitor_certificate_expiry_timestamp_seconds{certificate="authority"} - time() < 90 * 86400
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: The cluster's certificate authority has less than 90 days left.
          description: raftup cannot replace its authority, so move the workloads to a new cluster. On other clusters, rotate it.

      - alert: RaftupRowsLost
        expr: increase(raftup_monitor_dropped_rows_total[15m]) > 0
        labels: {severity: warning}
        annotations:
          summary: The monitor has lost rows for "{{ $labels.sink }}" in the last 15 minutes.
          description: The monitor's log has the cause. Mend the receiver or the disk, or raise --retries and --sink-opt buffer.
