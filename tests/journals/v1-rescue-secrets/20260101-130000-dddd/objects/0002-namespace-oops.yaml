apiVersion: v1
kind: Namespace
metadata:
  name: oops
  uid: b8aad16d-b9b9-4fd6-8b8c-f6c5798f5d61
  resourceVersion: "796"
  creationTimestamp: "2026-01-01T13:22:30Z"
  deletionTimestamp: "2026-01-01T13:22:42Z"
  labels:
    kubernetes.io/metadata.name: oops
    team: shop
spec:
  finalizers:
  - kubernetes
status:
  phase: Terminating
  conditions:
  - type: NamespaceDeletionDiscoveryFailure
    status: "False"
    lastTransitionTime: "2026-01-01T13:22:47Z"
    reason: ResourcesDiscovered
    message: "All resources successfully discovered"
  - type: NamespaceDeletionGroupVersionParsingFailure
    status: "False"
    lastTransitionTime: "2026-01-01T13:22:47Z"
    reason: ParsedGroupVersions
    message: "All legacy kube types successfully parsed"
  - type: NamespaceDeletionContentFailure
    status: "False"
    lastTransitionTime: "2026-01-01T13:22:47Z"
    reason: ContentDeleted
    message: "All content successfully deleted, may be waiting on finalization"
  - type: NamespaceContentRemaining
    status: "False"
    lastTransitionTime: "2026-01-01T13:22:47Z"
    reason: ContentRemoved
    message: "All content successfully removed"
  - type: NamespaceFinalizersRemaining
    status: "False"
    lastTransitionTime: "2026-01-01T13:22:47Z"
    reason: ContentHasNoFinalizers
    message: "All content-preserving finalizers finished"
