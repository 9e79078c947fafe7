"""Manifests. Nothing here talks to a cluster."""

_KINDS = {
    "admissionregistration.k8s.io/v1": (
        "MutatingWebhookConfiguration ValidatingWebhookConfiguration "
        "ValidatingAdmissionPolicy ValidatingAdmissionPolicyBinding"
    ),
    "apiextensions.k8s.io/v1": "CustomResourceDefinition",
    "apiregistration.k8s.io/v1": "APIService",
    "apps/v1": "DaemonSet Deployment ReplicaSet StatefulSet",
    "autoscaling/v1": "HorizontalPodAutoscaler",
    "batch/v1": "CronJob Job",
    "coordination.k8s.io/v1": "Lease",
    "policy/v1": "PodDisruptionBudget",
    "rbac.authorization.k8s.io/v1": "ClusterRole ClusterRoleBinding Role RoleBinding",
    "storage.k8s.io/v1": "CSIDriver StorageClass VolumeAttachment VolumeAttributesClass",
}
_API_VERSIONS = {kind: version for version, kinds in _KINDS.items() for kind in kinds.split()}
_METADATA = ("labels", "annotations", "finalizers", "ownerReferences")

ANY_FIELDS = {"type": "object", "x-kubernetes-preserve-unknown-fields": True}
DEAD_URL = "https://127.0.0.1:1/"


def domain(name):
    """A domain for one test, so that no other test's operator looks like its owner."""
    return f"{name}.example"


def finalizer(name, purpose="cleanup"):
    return f"{domain(name)}/{purpose}"


def manifest(kind, name, namespace=None, **fields):
    """Labels, annotations, finalizers and ownerReferences go to the metadata."""
    metadata = {key: fields.pop(key) for key in _METADATA if key in fields}
    metadata.update(name=name, **({"namespace": namespace} if namespace else {}))
    version = _API_VERSIONS.get(kind, "v1")
    return {"apiVersion": version, "kind": kind, "metadata": metadata, **fields}


def namespace(name, **fields):
    return manifest("Namespace", name, **fields)


def held(name, namespace, kind="ConfigMap", **fields):
    """An object with a finalizer that nobody serves."""
    return manifest(kind, name, namespace, **{"finalizers": [finalizer(namespace)], **fields})


def owned_by(owner, block=True):
    reference = {key: owner[key] for key in ("apiVersion", "kind")}
    reference.update({key: owner["metadata"][key] for key in ("name", "uid")})
    return [{**reference, "blockOwnerDeletion": block}]


def crd_version(name="v1", storage=True, schema=ANY_FIELDS):
    return {"name": name, "served": True, "storage": storage, "schema": {"openAPIV3Schema": schema}}


def crd(group, kind="Widget", scope="Namespaced", annotations=None, status=False, **names):
    plural = f"{kind.lower()}s"
    spec = {
        "group": group,
        "scope": scope,
        "names": {"kind": kind, "plural": plural, **names},
        "versions": [{**crd_version(), **({"subresources": {"status": {}}} if status else {})}],
    }
    name = f"{plural}.{group}"
    return manifest("CustomResourceDefinition", name, annotations=annotations, spec=spec)


def instance(definition, name, namespace=None, **fields):
    spec = definition["spec"]
    version = f"{spec['group']}/v1"
    return manifest(spec["names"]["kind"], name, namespace, apiVersion=version, **fields)


def pod_spec(node=None, claim=None, **more):
    spec = {"containers": [{"name": "app", "image": "app.invalid/app"}], **more}
    if node:
        spec["nodeName"] = node
    if claim:
        spec["volumes"] = [{"name": "store", "persistentVolumeClaim": {"claimName": claim}}]
        spec["containers"][0]["volumeMounts"] = [{"name": "store", "mountPath": "/store"}]
    return spec


def pod(name, namespace, node=None, claim=None, grace=1, **fields):
    spec = pod_spec(node, claim, terminationGracePeriodSeconds=grace)
    return manifest("Pod", name, namespace, spec=spec, **fields)


def workload(kind, name, namespace, replicas=1, pod=None, **more):
    labels = {"app": name}
    template = {"metadata": {"labels": labels}, "spec": pod or pod_spec()}
    spec = {"replicas": replicas, "selector": {"matchLabels": labels}, "template": template}
    return manifest(kind, name, namespace, spec={**spec, **more})


def job(name, namespace=None, **fields):
    spec = {"template": {"spec": pod_spec(restartPolicy="Never")}}
    return manifest("Job", name, namespace, spec=spec, **fields)


def claim_spec(storage_class, size="1Gi", **more):
    return {
        "storageClassName": storage_class,
        "accessModes": ["ReadWriteOnce"],
        "resources": {"requests": {"storage": size}},
        **more,
    }


def claim(name, namespace, storage_class, spec=None, **fields):
    spec = claim_spec(storage_class, **(spec or {}))
    return manifest("PersistentVolumeClaim", name, namespace, spec=spec, **fields)


def volume(name, storage_class, driver, policy="Delete", **fields):
    """A CSI volume. No provisioner runs, so one that is Released with policy Delete stays so."""
    spec = {
        "storageClassName": storage_class,
        "accessModes": ["ReadWriteOnce"],
        "capacity": {"storage": "1Gi"},
        "persistentVolumeReclaimPolicy": policy,
        "csi": {"driver": driver, "volumeHandle": f"handle-{name}"},
    }
    annotations = {"pv.kubernetes.io/provisioned-by": driver}
    return manifest("PersistentVolume", name, annotations=annotations, spec=spec, **fields)


def warning(about, reason, message):
    """A Warning event on an object as the server returned it."""
    metadata = about["metadata"]
    involved = {key: about[key] for key in ("apiVersion", "kind")}
    involved.update({key: metadata.get(key) for key in ("name", "namespace", "uid")})
    return manifest(
        "Event",
        f"{metadata['name']}.{reason.lower()}",
        metadata.get("namespace", "default"),
        type="Warning",
        involvedObject=involved,
        reason=reason,
        message=message,
        lastTimestamp=metadata["creationTimestamp"],
    )


def webhooks(name, namespace, resource, operations, client=None, kind="Validating", group=""):
    """A configuration that sees only one namespace. By default nothing answers its calls."""
    rule = {"apiGroups": [group], "apiVersions": ["*"], "resources": [resource]}
    hook = {
        "name": f"hook.{domain(namespace)}",
        "admissionReviewVersions": ["v1"],
        "sideEffects": "None",
        "failurePolicy": "Fail",
        "clientConfig": client or {"url": DEAD_URL},
        # A namespaceSelector alone would let every cluster-scoped object match.
        "rules": [{**rule, "operations": operations, "scope": "Namespaced"}],
        "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": namespace}},
    }
    return manifest(f"{kind}WebhookConfiguration", name, webhooks=[hook])


def delete_webhooks(name, namespace, resource, client=None):
    """As webhooks(), for the DELETE of objects labelled guarded=NAMESPACE.

    Without the label it would also fail other tests' deletions in namespaces that were forced
    away, because the server cannot match a namespaceSelector against those.
    """
    configuration = webhooks(name, namespace, resource, ["DELETE"], client)
    configuration["webhooks"][0]["objectSelector"] = {"matchLabels": {"guarded": namespace}}
    return configuration


def api_service(group, service, namespace="kube-system"):
    spec = {
        "group": group,
        "version": "v1beta1",
        "service": {"name": service, "namespace": namespace},
        "insecureSkipTLSVerify": True,
        "groupPriorityMinimum": 1000,
        "versionPriority": 10,
    }
    return manifest("APIService", f"v1beta1.{group}", spec=spec)
