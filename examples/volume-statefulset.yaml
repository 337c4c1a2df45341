# Two pods, each with a volume of its own.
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
        # With storageClassName: sized, the size is enforced. That needs root or an enrolled machine.
        accessModes: [ReadWriteOncePod]
        resources:
          requests: {storage: 100Mi}
