{"version":1,"began":"2026-12-31T22:19:35.555Z","seconds":21,"workers":["worker-12"],"slurm":true}
0.02 seen slurm-node worker-12 {"name":"worker-12","state":"idle","flags":["idle"],"partitions":["gpu"]}
0.04 synced volume
0.05 seen node worker-12 {"name":"worker-12","slurmName":"worker-12","created":"2026-12-31T22:18:05Z","conditions":[{"type":"MemoryPressure","status":"False","reason":"KubeletHasSufficientMemory","message":"kubelet has sufficient memory available","since":"2026-12-31T22:18:05Z"},{"type":"DiskPressure","status":"False","reason":"KubeletHasNoDiskPressure","message":"kubelet has no disk pressure","since":"2026-12-31T22:18:05Z"},{"type":"PIDPressure","status":"False","reason":"KubeletHasSufficientPID","message":"kubelet has sufficient PID available","since":"2026-12-31T22:18:05Z"},{"type":"Ready","status":"True","reason":"KubeletReady","message":"kubelet is posting ready status","since":"2026-12-31T22:18:05Z"}]}
0.05 synced node
0.06 synced pod
0.07 seen event CgroupV1/d3c0d384 {"uid":"d3c0d384-2b2e-4c7a-8764-294c086a7277","about":{"kind":"node","key":"worker-12","name":"worker-12"},"reason":"CgroupV1","message":"cgroup v1 detected. cgroup v1 support is deprecated and will be removed in a future release. Please migrate to cgroup v2. More information at https://git.k8s.io/enhancements/keps/sig-node/5573-remove-cgroup-v1","last":"2026-12-31T22:18:04Z"}
0.07 synced event
0.35 seen pod a/b8efaf26 {"uid":"b8efaf26-bd5d-4a8c-b4c7-a51411beadb0","namespace":"kubectl-drain-under-slurm","name":"a","node":"worker-12","phase":"Pending","created":"2026-12-31T22:19:35Z"}
0.37 seen pod a/b8efaf26 {"conditions":[{"message":"containers with unready status: [main]","reason":"ContainersNotReady","since":"2026-12-31T22:19:35Z","status":"False","type":"Ready"},{"since":"2026-12-31T22:19:35Z","status":"True","type":"PodScheduled"}],"containers":[{"name":"main","waitingReason":"ContainerCreating"}]}
1.29 seen pod a/b8efaf26 {"conditions":[{"since":"2026-12-31T22:19:36Z","status":"True","type":"Ready"},{"since":"2026-12-31T22:19:35Z","status":"True","type":"PodScheduled"}],"containers":[{"name":"main","running":"2026-12-31T22:19:36Z"}],"phase":"Running"}
10.02 seen job 1 {"rawID":"1","id":"1","name":"wrap","state":"RUNNING","user":"root","partition":"gpu","nodes":["worker-12"],"requiredNodes":["worker-12"],"submitted":"2026-12-31T22:19:36Z","started":"2026-12-31T22:19:37Z"}
10.02 seen slurm-node worker-12 {"flags":["mixed"],"state":"mixed"}
11.17 seen node worker-12 {"cordoned":true}
11.29 seen pod a/b8efaf26 {"conditions":[{"since":"2026-12-31T22:19:36Z","status":"True","type":"Ready"},{"since":"2026-12-31T22:19:35Z","status":"True","type":"PodScheduled"},{"message":"Eviction API: evicting","reason":"EvictionByEvictionAPI","since":"2026-12-31T22:19:46Z","status":"True","type":"DisruptionTarget"}]}
11.33 seen pod a/b8efaf26 {"terminating":"2026-12-31T22:19:46Z"}
11.45 seen pod a/b8efaf26 {"conditions":[{"message":"Eviction API: evicting","reason":"EvictionByEvictionAPI","since":"2026-12-31T22:19:46Z","status":"True","type":"DisruptionTarget"},{"since":"2026-12-31T22:19:36Z","status":"True","type":"Ready"},{"since":"2026-12-31T22:19:35Z","status":"True","type":"PodScheduled"}]}
11.96 seen pod a/b8efaf26 {"conditions":[{"message":"Eviction API: evicting","reason":"EvictionByEvictionAPI","since":"2026-12-31T22:19:46Z","status":"True","type":"DisruptionTarget"},{"reason":"PodFailed","since":"2026-12-31T22:19:47Z","status":"False","type":"Ready"},{"since":"2026-12-31T22:19:35Z","status":"True","type":"PodScheduled"}],"containers":[{"exit":{"code":143,"finished":"2026-12-31T22:19:47Z","reason":"Error","started":"2026-12-31T22:19:36Z"},"name":"main"}],"phase":"Failed"}
12.75 gone pod a/b8efaf26 Deleted
