apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata:
  name: shop
  uid: uid-of-ValidatingWebhookConfiguration
  resourceVersion: '429'
  generation: 2
  creationTimestamp: '2026-01-01T10:00:00Z'
webhooks:
- name: hook.shop.example
  clientConfig:
    url: https://hook.shop.example/
  rules:
  - operations:
    - UPDATE
    apiGroups:
    - ''
    apiVersions:
    - '*'
    resources:
    - configmaps
    scope: Namespaced
  failurePolicy: Fail
  matchPolicy: Equivalent
  namespaceSelector:
    matchLabels:
      kubernetes.io/metadata.name: shop
  objectSelector: {}
  sideEffects: None
  timeoutSeconds: 10
  admissionReviewVersions:
  - v1
  matchConditions:
  - name: kubectl-unstick/20260101-100000-aaaa
    expression: '!(oldObject != null && has(oldObject.metadata) && has(oldObject.metadata.uid) && oldObject.metadata.uid in ["uid-of-ConfigMap"])'
