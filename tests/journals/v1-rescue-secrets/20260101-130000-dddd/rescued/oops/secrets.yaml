apiVersion: v1
kind: Secret
metadata:
  name: login
  namespace: oops
data:
  password: "ZXhhbXBsZQ=="
type: Opaque
