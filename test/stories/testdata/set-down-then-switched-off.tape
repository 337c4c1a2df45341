{"version":1,"began":"2026-12-31T22:19:38.388Z","seconds":61,"workers":["worker-9"],"slurm":true}
0.03 seen slurm-node worker-9 {"name":"worker-9","state":"idle","flags":["idle"],"partitions":["gpu"]}
0.07 synced volume
0.08 seen node worker-9 {"name":"worker-9","slurmName":"worker-9","created":"2026-12-31T22:18:05Z","conditions":[{"type":"MemoryPressure","status":"False","reason":"KubeletHasSufficientMemory","message":"kubelet has sufficient memory available","since":"2026-12-31T22:18:05Z"},{"type":"DiskPressure","status":"False","reason":"KubeletHasNoDiskPressure","message":"kubelet has no disk pressure","since":"2026-12-31T22:18:05Z"},{"type":"PIDPressure","status":"False","reason":"KubeletHasSufficientPID","message":"kubelet has sufficient PID available","since":"2026-12-31T22:18:05Z"},{"type":"Ready","status":"True","reason":"KubeletReady","message":"kubelet is posting ready status","since":"2026-12-31T22:18:05Z"}]}
0.08 synced node
0.09 synced pod
0.10 seen event CgroupV1/038fca3b {"uid":"038fca3b-681c-46a7-9e0c-8dc9574d9767","about":{"kind":"node","key":"worker-9","name":"worker-9"},"reason":"CgroupV1","message":"cgroup v1 detected. cgroup v1 support is deprecated and will be removed in a future release. Please migrate to cgroup v2. More information at https://git.k8s.io/enhancements/keps/sig-node/5573-remove-cgroup-v1","last":"2026-12-31T22:18:04Z"}
0.10 synced event
10.03 seen job 1 {"rawID":"1","id":"1","name":"wrap","state":"RUNNING","user":"root","partition":"gpu","nodes":["worker-9"],"requiredNodes":["worker-9"],"submitted":"2026-12-31T22:19:38Z","started":"2026-12-31T22:19:39Z"}
10.03 seen slurm-node worker-9 {"flags":["mixed"],"state":"mixed"}
20.03 seen job 1 {"ended":"2026-12-31T22:19:48Z","reason":"NodeDown","signal":15,"state":"NODE_FAIL"}
20.03 seen slurm-node worker-9 {"flags":["down"],"reason":"bad fan","reasonTime":"2026-12-31T22:19:48Z","reasonUser":"root","state":"down"}
51.33 seen node worker-9 {"conditions":[{"message":"Kubelet stopped posting node status.","reason":"NodeStatusUnknown","since":"2026-12-31T22:20:29Z","status":"Unknown","type":"MemoryPressure"},{"message":"Kubelet stopped posting node status.","reason":"NodeStatusUnknown","since":"2026-12-31T22:20:29Z","status":"Unknown","type":"DiskPressure"},{"message":"Kubelet stopped posting node status.","reason":"NodeStatusUnknown","since":"2026-12-31T22:20:29Z","status":"Unknown","type":"PIDPressure"},{"message":"Kubelet stopped posting node status.","reason":"NodeStatusUnknown","since":"2026-12-31T22:20:29Z","status":"Unknown","type":"Ready"}]}
