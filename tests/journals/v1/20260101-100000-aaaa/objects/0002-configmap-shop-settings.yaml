apiVersion: v1
kind: ConfigMap
metadata:
  name: settings
  namespace: shop
  uid: 'uid-of-ConfigMap'
  resourceVersion: '427'
  creationTimestamp: '2026-01-01T10:00:00Z'
  finalizers:
  - shop.example/cleanup
data:
  size: '1e3'
