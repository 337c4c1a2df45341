{"version":1,"began":"2026-12-31T22:19:04.698Z","seconds":41,"workers":["worker-1","worker-2"],"slurm":true}
0.04 seen slurm-node worker-1 {"name":"worker-1","state":"idle","flags":["idle"],"partitions":["gpu"]}
0.04 seen slurm-node worker-2 {"name":"worker-2","state":"idle","flags":["idle"],"partitions":["gpu"]}
0.14 synced pod
0.20 seen event CgroupV1/fc66e4d7 {"uid":"fc66e4d7-8e77-4f31-8906-faf44d3854c1","about":{"kind":"node","key":"worker-1","name":"worker-1"},"reason":"CgroupV1","message":"cgroup v1 detected. cgroup v1 support is deprecated and will be removed in a future release. Please migrate to cgroup v2. More information at https://git.k8s.io/enhancements/keps/sig-node/5573-remove-cgroup-v1","last":"2026-12-31T22:18:02Z"}
0.20 seen event CgroupV1/476e33a0 {"uid":"476e33a0-4c3c-42a8-851b-38f899371568","about":{"kind":"node","key":"worker-2","name":"worker-2"},"reason":"CgroupV1","message":"cgroup v1 detected. cgroup v1 support is deprecated and will be removed in a future release. Please migrate to cgroup v2. More information at https://git.k8s.io/enhancements/keps/sig-node/5573-remove-cgroup-v1","last":"2026-12-31T22:18:02Z"}
0.20 synced event
0.20 synced volume
0.20 seen node worker-1 {"name":"worker-1","slurmName":"worker-1","created":"2026-12-31T22:18:03Z","conditions":[{"type":"MemoryPressure","status":"False","reason":"KubeletHasSufficientMemory","message":"kubelet has sufficient memory available","since":"2026-12-31T22:18:03Z"},{"type":"DiskPressure","status":"False","reason":"KubeletHasNoDiskPressure","message":"kubelet has no disk pressure","since":"2026-12-31T22:18:03Z"},{"type":"PIDPressure","status":"False","reason":"KubeletHasSufficientPID","message":"kubelet has sufficient PID available","since":"2026-12-31T22:18:03Z"},{"type":"Ready","status":"True","reason":"KubeletReady","message":"kubelet is posting ready status","since":"2026-12-31T22:18:05Z"}]}
0.20 seen node worker-2 {"name":"worker-2","slurmName":"worker-2","created":"2026-12-31T22:18:03Z","conditions":[{"type":"MemoryPressure","status":"False","reason":"KubeletHasSufficientMemory","message":"kubelet has sufficient memory available","since":"2026-12-31T22:18:03Z"},{"type":"DiskPressure","status":"False","reason":"KubeletHasNoDiskPressure","message":"kubelet has no disk pressure","since":"2026-12-31T22:18:03Z"},{"type":"PIDPressure","status":"False","reason":"KubeletHasSufficientPID","message":"kubelet has sufficient PID available","since":"2026-12-31T22:18:03Z"},{"type":"Ready","status":"True","reason":"KubeletReady","message":"kubelet is posting ready status","since":"2026-12-31T22:18:03Z"}]}
0.20 synced node
10.04 seen job 1 {"rawID":"1","id":"1","name":"wrap","state":"RUNNING","user":"root","partition":"gpu","nodes":["worker-1"],"requiredNodes":["worker-1"],"submitted":"2026-12-31T22:19:05Z","started":"2026-12-31T22:19:05Z"}
10.04 seen slurm-node worker-1 {"flags":["mixed"],"state":"mixed"}
20.04 seen job 1 {"ended":"2026-12-31T22:19:15Z","exitCode":3,"reason":"NonZeroExitCode","state":"FAILED"}
20.04 seen slurm-node worker-1 {"flags":["idle"],"state":"idle"}
30.04 seen job 1 {"ended":null,"exitCode":null,"nodes":["worker-2"],"reason":null,"requiredNodes":["worker-2"],"started":"2026-12-31T22:19:30Z","state":"RUNNING","submitted":"2026-12-31T22:19:29Z"}
30.04 seen slurm-node worker-2 {"flags":["mixed"],"state":"mixed"}
