{"version":1,"began":"2026-12-31T21:57:33.654Z","seconds":41,"workers":["worker-1","worker-2"],"slurm":true}
0.04 seen slurm-node worker-1 {"name":"worker-1","state":"idle","flags":["idle"],"partitions":["gpu"]}
0.04 seen slurm-node worker-2 {"name":"worker-2","state":"idle","flags":["idle"],"partitions":["gpu"]}
0.10 synced volume
0.10 seen node worker-1 {"name":"worker-1","slurmName":"worker-1","created":"2026-12-31T21:56:30Z","conditions":[{"type":"MemoryPressure","status":"False","reason":"KubeletHasSufficientMemory","message":"kubelet has sufficient memory available","since":"2026-12-31T21:56:30Z"},{"type":"DiskPressure","status":"False","reason":"KubeletHasNoDiskPressure","message":"kubelet has no disk pressure","since":"2026-12-31T21:56:30Z"},{"type":"PIDPressure","status":"False","reason":"KubeletHasSufficientPID","message":"kubelet has sufficient PID available","since":"2026-12-31T21:56:30Z"},{"type":"Ready","status":"True","reason":"KubeletReady","message":"kubelet is posting ready status","since":"2026-12-31T21:56:30Z"}]}
0.10 seen node worker-2 {"name":"worker-2","slurmName":"worker-2","created":"2026-12-31T21:56:29Z","conditions":[{"type":"MemoryPressure","status":"False","reason":"KubeletHasSufficientMemory","message":"kubelet has sufficient memory available","since":"2026-12-31T21:56:29Z"},{"type":"DiskPressure","status":"False","reason":"KubeletHasNoDiskPressure","message":"kubelet has no disk pressure","since":"2026-12-31T21:56:29Z"},{"type":"PIDPressure","status":"False","reason":"KubeletHasSufficientPID","message":"kubelet has sufficient PID available","since":"2026-12-31T21:56:29Z"},{"type":"Ready","status":"True","reason":"KubeletReady","message":"kubelet is posting ready status","since":"2026-12-31T21:56:30Z"}]}
0.10 synced node
0.10 seen event CgroupV1/6aed4f74 {"uid":"6aed4f74-bb04-48a1-bbc2-4e2b7f53642d","about":{"kind":"node","key":"worker-1","name":"worker-1"},"reason":"CgroupV1","message":"cgroup v1 detected. cgroup v1 support is deprecated and will be removed in a future release. Please migrate to cgroup v2. More information at https://git.k8s.io/enhancements/keps/sig-node/5573-remove-cgroup-v1","last":"2026-12-31T21:56:29Z"}
0.10 seen event CgroupV1/2dc9ddeb {"uid":"2dc9ddeb-a372-492b-8cd1-b28aeb109cfe","about":{"kind":"node","key":"worker-2","name":"worker-2"},"reason":"CgroupV1","message":"cgroup v1 detected. cgroup v1 support is deprecated and will be removed in a future release. Please migrate to cgroup v2. More information at https://git.k8s.io/enhancements/keps/sig-node/5573-remove-cgroup-v1","last":"2026-12-31T21:56:29Z"}
0.10 synced event
0.12 synced pod
10.11 seen job 1 {"rawID":"1","id":"1","name":"wrap","state":"RUNNING","user":"root","partition":"gpu","nodes":["worker-1"],"requiredNodes":["worker-1"],"submitted":"2026-12-31T21:57:34Z","started":"2026-12-31T21:57:37Z"}
10.11 seen slurm-node worker-1 {"flags":["mixed"],"state":"mixed"}
20.04 seen job 1 {"ended":"2026-12-31T21:57:44Z","exitCode":3,"reason":"NonZeroExitCode","state":"FAILED"}
20.04 seen slurm-node worker-1 {"flags":["idle"],"state":"idle"}
30.04 seen job 2 {"rawID":"2","id":"2","name":"wrap","state":"RUNNING","user":"root","partition":"gpu","nodes":["worker-2"],"requiredNodes":["worker-2"],"submitted":"2026-12-31T21:57:58Z","started":"2026-12-31T21:57:59Z"}
30.04 gone job 1
30.04 seen slurm-node worker-2 {"flags":["mixed"],"state":"mixed"}
