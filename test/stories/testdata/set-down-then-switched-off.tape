{"version":1,"began":"2026-12-31T21:58:07.873Z","seconds":61,"workers":["worker-9"],"slurm":true}
0.01 seen slurm-node worker-9 {"name":"worker-9","state":"idle","flags":["idle"],"partitions":["gpu"]}
0.02 synced pod
0.02 synced volume
0.03 seen node worker-9 {"name":"worker-9","slurmName":"worker-9","created":"2026-12-31T21:56:30Z","conditions":[{"type":"MemoryPressure","status":"False","reason":"KubeletHasSufficientMemory","message":"kubelet has sufficient memory available","since":"2026-12-31T21:56:30Z"},{"type":"DiskPressure","status":"False","reason":"KubeletHasNoDiskPressure","message":"kubelet has no disk pressure","since":"2026-12-31T21:56:30Z"},{"type":"PIDPressure","status":"False","reason":"KubeletHasSufficientPID","message":"kubelet has sufficient PID available","since":"2026-12-31T21:56:30Z"},{"type":"Ready","status":"True","reason":"KubeletReady","message":"kubelet is posting ready status","since":"2026-12-31T21:56:31Z"}]}
0.03 synced node
0.05 seen event CgroupV1/bce8b7f2 {"uid":"bce8b7f2-9d89-449f-8f09-8a84c11eb82f","about":{"kind":"node","key":"worker-9","name":"worker-9"},"reason":"CgroupV1","message":"cgroup v1 detected. cgroup v1 support is deprecated and will be removed in a future release. Please migrate to cgroup v2. More information at https://git.k8s.io/enhancements/keps/sig-node/5573-remove-cgroup-v1","last":"2026-12-31T21:56:30Z"}
0.05 synced event
10.01 seen job 1 {"rawID":"1","id":"1","name":"wrap","state":"RUNNING","user":"root","partition":"gpu","nodes":["worker-9"],"requiredNodes":["worker-9"],"submitted":"2026-12-31T21:58:08Z","started":"2026-12-31T21:58:09Z"}
10.01 seen slurm-node worker-9 {"flags":["mixed"],"state":"mixed"}
20.01 seen job 1 {"ended":"2026-12-31T21:58:18Z","reason":"NodeDown","signal":15,"state":"NODE_FAIL"}
20.01 seen slurm-node worker-9 {"flags":["down"],"reason":"bad fan","reasonTime":"2026-12-31T21:58:18Z","reasonUser":"root","state":"down"}
56.92 seen node worker-9 {"conditions":[{"message":"Kubelet stopped posting node status.","reason":"NodeStatusUnknown","since":"2026-12-31T21:59:04Z","status":"Unknown","type":"MemoryPressure"},{"message":"Kubelet stopped posting node status.","reason":"NodeStatusUnknown","since":"2026-12-31T21:59:04Z","status":"Unknown","type":"DiskPressure"},{"message":"Kubelet stopped posting node status.","reason":"NodeStatusUnknown","since":"2026-12-31T21:59:04Z","status":"Unknown","type":"PIDPressure"},{"message":"Kubelet stopped posting node status.","reason":"NodeStatusUnknown","since":"2026-12-31T21:59:04Z","status":"Unknown","type":"Ready"}]}
