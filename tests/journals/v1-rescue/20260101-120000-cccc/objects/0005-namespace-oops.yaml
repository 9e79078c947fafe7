apiVersion: v1
kind: Namespace
metadata:
  name: oops
  uid: 5b85d6a6-a9e3-441d-b415-17ee91961b35
  resourceVersion: "643"
  creationTimestamp: "2026-01-01T12:13:03Z"
  deletionTimestamp: "2026-01-01T12:13:05Z"
  labels:
    kubernetes.io/metadata.name: oops
    team: shop
  annotations:
    kubectl-unstick/woken: "2026-01-01T12:13:25Z #4"
spec:
  finalizers:
  - kubernetes
status:
  phase: Terminating
  conditions:
  - type: NamespaceDeletionDiscoveryFailure
    status: "False"
    lastTransitionTime: "2026-01-01T12:13:10Z"
    reason: ResourcesDiscovered
    message: "All resources successfully discovered"
  - type: NamespaceDeletionGroupVersionParsingFailure
    status: "False"
    lastTransitionTime: "2026-01-01T12:13:10Z"
    reason: ParsedGroupVersions
    message: "All legacy kube types successfully parsed"
  - type: NamespaceDeletionContentFailure
    status: "False"
    lastTransitionTime: "2026-01-01T12:13:10Z"
    reason: ContentDeleted
    message: "All content successfully deleted, may be waiting on finalization"
  - type: NamespaceContentRemaining
    status: "True"
    lastTransitionTime: "2026-01-01T12:13:30Z"
    reason: SomeResourcesRemain
    message: "Some resources are remaining: persistentvolumeclaims. has 1 resource instances"
  - type: NamespaceFinalizersRemaining
    status: "True"
    lastTransitionTime: "2026-01-01T12:13:30Z"
    reason: SomeFinalizersRemain
    message: "Some content in the namespace has finalizers remaining: kubernetes.io/pvc-protection in 1 resource instances"
