apiVersion: v1
kind: Namespace
metadata:
  name: oops
  labels:
    kubernetes.io/metadata.name: oops
    team: shop
spec: {}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: settings
  namespace: oops
data:
  colour: green
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: data
  namespace: oops
  annotations: {}
spec:
  accessModes:
  - ReadWriteOnce
  resources:
    requests:
      storage: 1Gi
  volumeName: oops-data
  storageClassName: oops
  volumeMode: Filesystem
