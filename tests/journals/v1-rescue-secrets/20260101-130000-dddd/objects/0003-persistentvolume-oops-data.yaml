apiVersion: v1
kind: PersistentVolume
metadata:
  name: oops-data
  uid: 787bed9e-9f61-4a7e-96d1-18e049105a38
  resourceVersion: "797"
  creationTimestamp: "2026-01-01T13:22:32Z"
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
    uid: f6a8f9ae-f31d-4864-a41c-10c3c95fee67
    apiVersion: v1
    resourceVersion: "785"
  persistentVolumeReclaimPolicy: Retain
  storageClassName: oops
  volumeMode: Filesystem
status:
  phase: Bound
  lastPhaseTransitionTime: "2026-01-01T13:22:32Z"
