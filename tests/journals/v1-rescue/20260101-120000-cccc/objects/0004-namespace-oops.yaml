apiVersion: v1
kind: Namespace
metadata:
  name: oops
  uid: 5b85d6a6-a9e3-441d-b415-17ee91961b35
  resourceVersion: "628"
  creationTimestamp: "2026-01-01T12:13:03Z"
  deletionTimestamp: "2026-01-01T12:13:05Z"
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
    status: "False"
    lastTransitionTime: "2026-01-01T12:13:10Z"
    reason: ContentRemoved
    message: "All content successfully removed"
  - type: NamespaceFinalizersRemaining
    status: "False"
    lastTransitionTime: "2026-01-01T12:13:10Z"
    reason: ContentHasNoFinalizers
    message: "All content-preserving finalizers finished"
