# Two pods, each with a volume of its own that cannot hold more than 100 MiB.
# See them with: raftup volume list
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: store
spec:
  replicas: 2
  selector:
    matchLabels: {app: store}
  template:
    metadata:
      labels: {app: store}
    spec:
      containers:
        # This image is built in and does nothing: put your database here.
        - name: store
          image: raftup.local/pause:1
          volumeMounts:
            - {name: data, mountPath: /data}
  volumeClaimTemplates:
    - metadata:
        name: data
      spec:
        storageClassName: sized
        accessModes: [ReadWriteOncePod]
        resources:
          requests: {storage: 100Mi}
