{"version":1,"began":"2026-12-31T22:18:22.733Z","seconds":481,"workers":["worker-15"],"slurm":true}
0.07 seen slurm-node gpu-0 {"name":"gpu-0","state":"not_responding","flags":["unknown","not_responding"],"partitions":["gpu"]}
0.10 synced pod
0.13 synced volume
0.13 seen event CgroupV1/b8018f5e {"uid":"b8018f5e-cad5-48e1-9ac9-d5ac86995c01","about":{"kind":"node","key":"worker-15","name":"worker-15"},"reason":"CgroupV1","message":"cgroup v1 detected. cgroup v1 support is deprecated and will be removed in a future release. Please migrate to cgroup v2. More information at https://git.k8s.io/enhancements/keps/sig-node/5573-remove-cgroup-v1","last":"2026-12-31T22:18:03Z"}
0.13 synced event
0.15 seen node worker-15 {"name":"worker-15","slurmName":"worker-15","created":"2026-12-31T22:18:03Z","conditions":[{"type":"MemoryPressure","status":"False","reason":"KubeletHasSufficientMemory","message":"kubelet has sufficient memory available","since":"2026-12-31T22:18:03Z"},{"type":"DiskPressure","status":"False","reason":"KubeletHasNoDiskPressure","message":"kubelet has no disk pressure","since":"2026-12-31T22:18:03Z"},{"type":"PIDPressure","status":"False","reason":"KubeletHasSufficientPID","message":"kubelet has sufficient PID available","since":"2026-12-31T22:18:03Z"},{"type":"Ready","status":"True","reason":"KubeletReady","message":"kubelet is posting ready status","since":"2026-12-31T22:18:05Z"}]}
0.15 synced node
0.99 seen pod slurm-worker-0/c8c87bec {"uid":"c8c87bec-0f73-4077-b7a4-4916cd121f16","namespace":"slinky-pod-oom","name":"slurm-worker-0","node":"worker-15","slurmNode":"gpu-0","phase":"Pending","created":"2026-12-31T22:18:23Z","requests":{"memoryBytes":67108864}}
1.05 seen pod slurm-worker-0/c8c87bec {"conditions":[{"message":"containers with unready status: [slurmd]","reason":"ContainersNotReady","since":"2026-12-31T22:18:23Z","status":"False","type":"Ready"},{"since":"2026-12-31T22:18:23Z","status":"True","type":"PodScheduled"}],"containers":[{"memoryLimit":67108864,"name":"slurmd","requests":{"memoryBytes":67108864},"waitingReason":"ContainerCreating"}]}
2.38 seen pod slurm-worker-0/c8c87bec {"conditions":[{"since":"2026-12-31T22:18:24Z","status":"True","type":"Ready"},{"since":"2026-12-31T22:18:23Z","status":"True","type":"PodScheduled"}],"containers":[{"memoryLimit":67108864,"name":"slurmd","requests":{"memoryBytes":67108864},"running":"2026-12-31T22:18:24Z"}],"phase":"Running"}
10.07 seen job 1 {"rawID":"1","id":"1","name":"wrap","state":"RUNNING","user":"root","partition":"gpu","nodes":["gpu-0"],"submitted":"2026-12-31T22:18:25Z","started":"2026-12-31T22:18:25Z"}
10.07 seen slurm-node gpu-0 {"flags":["mixed"],"state":"mixed"}
10.43 seen node worker-15 {"cordoned":true}
11.34 seen pod slurm-worker-0/c8c87bec {"conditions":[{"reason":"PodFailed","since":"2026-12-31T22:18:34Z","status":"False","type":"Ready"},{"since":"2026-12-31T22:18:23Z","status":"True","type":"PodScheduled"}],"containers":[{"exit":{"code":137,"finished":"2026-12-31T22:18:33Z","reason":"OOMKilled","started":"2026-12-31T22:18:24Z"},"memoryLimit":67108864,"name":"slurmd","requests":{"memoryBytes":67108864}}]}
12.54 seen pod slurm-worker-0/c8c87bec {"phase":"Failed"}
180.07 seen slurm-node gpu-0 {"flags":["mixed","not_responding"],"state":"not_responding"}
480.07 seen job 1 {"nodes":null,"reason":"BeginTime","requeues":1,"started":null,"state":"PENDING","submitted":"2026-12-31T22:26:15Z"}
480.07 seen slurm-node gpu-0 {"flags":["down","not_responding"],"reason":"Not responding","reasonTime":"2026-12-31T22:26:15Z","reasonUser":"root","state":"down"}
