apiVersion: v1
kind: PersistentVolume
metadata:
  name: oops-data
  uid: 2e090f00-cd00-4d35-b6dd-69c8cead6946
  resourceVersion: "629"
  creationTimestamp: "2026-01-01T12:13:04Z"
  annotations:
    pv.kubernetes.io/bound-by-controller: "yes"
  finalizers:
  - kubernetes.io/pv-protection
spec:
  capacity:
    storage: 1Gi
  hostPath:
    path: /mnt/disk
    type: ""
  accessModes:
  - ReadWriteOnce
  claimRef:
    kind: PersistentVolumeClaim
    namespace: oops
    name: data
    uid: c357bbff-3070-498e-b7ed-2214426d6320
    apiVersion: v1
    resourceVersion: "618"
  persistentVolumeReclaimPolicy: Retain
  storageClassName: oops
  volumeMode: Filesystem
status:
  phase: Bound
  lastPhaseTransitionTime: "2026-01-01T12:13:04Z"
