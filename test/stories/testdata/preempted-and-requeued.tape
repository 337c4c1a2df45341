{"version":1,"began":"2026-12-31T22:19:06.99Z","seconds":101,"workers":["worker-1","worker-2"],"slurm":true,"accounting":true}
0.04 seen slurm-node worker-1 {"name":"worker-1","state":"idle","flags":["idle"],"partitions":["gpu","urgent"]}
0.04 seen slurm-node worker-2 {"name":"worker-2","state":"idle","flags":["idle"],"partitions":["gpu","urgent"]}
0.11 synced pod
0.11 synced volume
0.12 seen node worker-2 {"name":"worker-2","slurmName":"worker-2","created":"2026-12-31T22:18:03Z","conditions":[{"type":"MemoryPressure","status":"False","reason":"KubeletHasSufficientMemory","message":"kubelet has sufficient memory available","since":"2026-12-31T22:18:03Z"},{"type":"DiskPressure","status":"False","reason":"KubeletHasNoDiskPressure","message":"kubelet has no disk pressure","since":"2026-12-31T22:18:03Z"},{"type":"PIDPressure","status":"False","reason":"KubeletHasSufficientPID","message":"kubelet has sufficient PID available","since":"2026-12-31T22:18:03Z"},{"type":"Ready","status":"True","reason":"KubeletReady","message":"kubelet is posting ready status","since":"2026-12-31T22:18:03Z"}]}
0.12 seen node worker-1 {"name":"worker-1","slurmName":"worker-1","created":"2026-12-31T22:18:03Z","conditions":[{"type":"MemoryPressure","status":"False","reason":"KubeletHasSufficientMemory","message":"kubelet has sufficient memory available","since":"2026-12-31T22:18:03Z"},{"type":"DiskPressure","status":"False","reason":"KubeletHasNoDiskPressure","message":"kubelet has no disk pressure","since":"2026-12-31T22:18:03Z"},{"type":"PIDPressure","status":"False","reason":"KubeletHasSufficientPID","message":"kubelet has sufficient PID available","since":"2026-12-31T22:18:03Z"},{"type":"Ready","status":"True","reason":"KubeletReady","message":"kubelet is posting ready status","since":"2026-12-31T22:18:05Z"}]}
0.12 synced node
0.12 seen event CgroupV1/fc66e4d7 {"uid":"fc66e4d7-8e77-4f31-8906-faf44d3854c1","about":{"kind":"node","key":"worker-1","name":"worker-1"},"reason":"CgroupV1","message":"cgroup v1 detected. cgroup v1 support is deprecated and will be removed in a future release. Please migrate to cgroup v2. More information at https://git.k8s.io/enhancements/keps/sig-node/5573-remove-cgroup-v1","last":"2026-12-31T22:18:02Z"}
0.12 seen event CgroupV1/476e33a0 {"uid":"476e33a0-4c3c-42a8-851b-38f899371568","about":{"kind":"node","key":"worker-2","name":"worker-2"},"reason":"CgroupV1","message":"cgroup v1 detected. cgroup v1 support is deprecated and will be removed in a future release. Please migrate to cgroup v2. More information at https://git.k8s.io/enhancements/keps/sig-node/5573-remove-cgroup-v1","last":"2026-12-31T22:18:02Z"}
0.12 synced event
10.04 seen job 1 {"rawID":"1","id":"1","name":"wrap","state":"RUNNING","user":"root","partition":"gpu","nodes":["worker-1"],"requiredNodes":["worker-1"],"submitted":"2026-12-31T22:19:07Z","started":"2026-12-31T22:19:08Z"}
10.04 seen slurm-node worker-1 {"flags":["allocated"],"partitions":["urgent","gpu"],"state":"allocated"}
10.04 seen slurm-node worker-2 {"partitions":["urgent","gpu"]}
20.04 seen job 1 {"nodes":null,"reason":"BeginTime","requeues":1,"started":null,"state":"PENDING","submitted":"2026-12-31T22:19:18Z"}
20.04 seen job 2 {"rawID":"2","id":"2","name":"wrap","state":"RUNNING","user":"root","partition":"urgent","nodes":["worker-1"],"requiredNodes":["worker-1"],"submitted":"2026-12-31T22:19:17Z","started":"2026-12-31T22:19:18Z"}
20.04 seen slurm-node worker-1 {"partitions":["gpu","urgent"]}
20.04 seen slurm-node worker-2 {"partitions":["gpu","urgent"]}
30.04 seen job 2 {"ended":"2026-12-31T22:19:27Z","state":"COMPLETED"}
30.04 seen slurm-node worker-1 {"flags":["idle","drain"],"reason":"new firmware","reasonTime":"2026-12-31T22:19:27Z","reasonUser":"root","state":"drained"}
40.04 seen slurm-node worker-1 {"partitions":["urgent","gpu"]}
40.04 seen slurm-node worker-2 {"partitions":["urgent","gpu"]}
60.04 seen slurm-node worker-1 {"partitions":["gpu","urgent"]}
60.04 seen slurm-node worker-2 {"partitions":["gpu","urgent"]}
70.04 accounted run 1@1798755547 {"rawID":"1","id":"1","name":"wrap","state":"PREEMPTED","user":"root","partition":"gpu","nodes":["worker-1"],"submitted":"2026-12-31T22:19:07Z","started":"2026-12-31T22:19:08Z","ended":"2026-12-31T22:19:18Z","accounted":true}
70.04 accounted run 2@1798755557 {"rawID":"2","id":"2","name":"wrap","state":"COMPLETED","user":"root","partition":"urgent","nodes":["worker-1"],"submitted":"2026-12-31T22:19:17Z","started":"2026-12-31T22:19:18Z","ended":"2026-12-31T22:19:27Z","accounted":true}
