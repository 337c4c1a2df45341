{"version":1,"began":"2026-12-31T21:58:08.927Z","seconds":21,"workers":["worker-12"],"slurm":true}
0.01 seen slurm-node worker-12 {"name":"worker-12","state":"idle","flags":["idle"],"partitions":["gpu"]}
0.03 synced volume
0.03 synced pod
0.03 seen node worker-12 {"name":"worker-12","slurmName":"worker-12","created":"2026-12-31T21:56:31Z","conditions":[{"type":"MemoryPressure","status":"False","reason":"KubeletHasSufficientMemory","message":"kubelet has sufficient memory available","since":"2026-12-31T21:56:31Z"},{"type":"DiskPressure","status":"False","reason":"KubeletHasNoDiskPressure","message":"kubelet has no disk pressure","since":"2026-12-31T21:56:31Z"},{"type":"PIDPressure","status":"False","reason":"KubeletHasSufficientPID","message":"kubelet has sufficient PID available","since":"2026-12-31T21:56:31Z"},{"type":"Ready","status":"True","reason":"KubeletReady","message":"kubelet is posting ready status","since":"2026-12-31T21:56:31Z"}]}
0.03 synced node
0.04 seen event CgroupV1/99b08115 {"uid":"99b08115-e7b0-4882-a540-954e0bb6db20","about":{"kind":"node","key":"worker-12","name":"worker-12"},"reason":"CgroupV1","message":"cgroup v1 detected. cgroup v1 support is deprecated and will be removed in a future release. Please migrate to cgroup v2. More information at https://git.k8s.io/enhancements/keps/sig-node/5573-remove-cgroup-v1","last":"2026-12-31T21:56:31Z"}
0.04 synced event
0.52 seen pod a/20b0dcb7 {"uid":"20b0dcb7-5217-4865-80cc-0b5d3eff435b","namespace":"kubectl-drain-under-slurm","name":"a","node":"worker-12","phase":"Pending","created":"2026-12-31T21:58:09Z"}
0.56 seen pod a/20b0dcb7 {"conditions":[{"message":"containers with unready status: [main]","reason":"ContainersNotReady","since":"2026-12-31T21:58:09Z","status":"False","type":"Ready"},{"since":"2026-12-31T21:58:09Z","status":"True","type":"PodScheduled"}],"containers":[{"name":"main","waitingReason":"ContainerCreating"}]}
1.18 seen pod a/20b0dcb7 {"conditions":[{"since":"2026-12-31T21:58:10Z","status":"True","type":"Ready"},{"since":"2026-12-31T21:58:09Z","status":"True","type":"PodScheduled"}],"containers":[{"name":"main","running":"2026-12-31T21:58:10Z"}],"phase":"Running"}
10.01 seen job 1 {"rawID":"1","id":"1","name":"wrap","state":"RUNNING","user":"root","partition":"gpu","nodes":["worker-12"],"requiredNodes":["worker-12"],"submitted":"2026-12-31T21:58:10Z","started":"2026-12-31T21:58:10Z"}
10.01 seen slurm-node worker-12 {"flags":["mixed"],"state":"mixed"}
10.79 seen node worker-12 {"cordoned":true}
10.83 seen pod a/20b0dcb7 {"conditions":[{"since":"2026-12-31T21:58:10Z","status":"True","type":"Ready"},{"since":"2026-12-31T21:58:09Z","status":"True","type":"PodScheduled"},{"message":"Eviction API: evicting","reason":"EvictionByEvictionAPI","since":"2026-12-31T21:58:19Z","status":"True","type":"DisruptionTarget"}]}
10.85 seen pod a/20b0dcb7 {"terminating":"2026-12-31T21:58:19Z"}
10.91 seen pod a/20b0dcb7 {"conditions":[{"message":"Eviction API: evicting","reason":"EvictionByEvictionAPI","since":"2026-12-31T21:58:19Z","status":"True","type":"DisruptionTarget"},{"since":"2026-12-31T21:58:10Z","status":"True","type":"Ready"},{"since":"2026-12-31T21:58:09Z","status":"True","type":"PodScheduled"}]}
12.53 seen pod a/20b0dcb7 {"conditions":[{"message":"Eviction API: evicting","reason":"EvictionByEvictionAPI","since":"2026-12-31T21:58:19Z","status":"True","type":"DisruptionTarget"},{"reason":"PodFailed","since":"2026-12-31T21:58:21Z","status":"False","type":"Ready"},{"since":"2026-12-31T21:58:09Z","status":"True","type":"PodScheduled"}],"containers":[{"exit":{"code":143,"finished":"2026-12-31T21:58:19Z","reason":"Error","started":"2026-12-31T21:58:10Z"},"name":"main"}]}
12.82 seen pod a/20b0dcb7 {"phase":"Failed"}
12.94 gone pod a/20b0dcb7 Deleted
