apiVersion: v1
kind: PersistentVolume
metadata:
  name: shop-pv
  uid: uid-of-PersistentVolume
  resourceVersion: '448'
  creationTimestamp: '2026-01-01T11:00:00Z'
  deletionTimestamp: '2026-01-01T11:00:00Z'
  deletionGracePeriodSeconds: 0
  labels:
    tier: gold
  annotations:
    pv.kubernetes.io/bound-by-controller: 'yes'
    pv.kubernetes.io/provisioned-by: csi.shop.example
  finalizers:
  - external-provisioner.volume.kubernetes.io/finalizer
  - kubernetes.io/pv-protection
spec:
  capacity:
    storage: 1Gi
  csi:
    driver: csi.shop.example
    volumeHandle: handle-shop-pv
  accessModes:
  - ReadWriteOnce
  claimRef:
    kind: PersistentVolumeClaim
    namespace: shop
    name: data
    uid: 'uid-of-PersistentVolumeClaim'
    apiVersion: v1
    resourceVersion: '434'
  persistentVolumeReclaimPolicy: Retain
  storageClassName: shop
  volumeMode: Filesystem
status:
  phase: Bound
  lastPhaseTransitionTime: '2026-01-01T11:00:00Z'
