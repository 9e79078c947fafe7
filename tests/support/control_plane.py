"""A real etcd, API server, controller manager and scheduler on loopback. There is no kubelet.

with ControlPlane() as plane:
    plane.cluster.kubectl("get", "namespaces")
"""

import json
import secrets
import shutil
import tempfile
from pathlib import Path

from support import certificates, tools
from support.cluster import ApiError, Cluster
from support.processes import Tethered, free_ports
from support.waiting import wait_for

# A pod with this `schedulerName` is scheduled on the shared control plane too. Tests share the
# nodes, so give it a nodeSelector.
SCHEDULER = "test-scheduler"

_AUDIT_POLICY = {
    "apiVersion": "audit.k8s.io/v1",
    "kind": "Policy",
    "omitStages": ["RequestReceived"],
    "rules": [
        {
            "level": "None",
            "users": ["system:kube-controller-manager", "harness", "system:apiserver"],
        },
        {"level": "None", "userGroups": ["system:nodes"]},
        {"level": "Metadata", "verbs": ["get", "list", "watch"]},
        {"level": "Request"},
    ],
}


class ControlPlane:
    """While it runs, `cluster` is a handle on it, and `Cluster(folder)` is one for any process.

    Ordinary pods stay unscheduled, unless `scheduler` is true. Before 1.22 all of them do.
    """

    API_SERVER_FLAGS = ("--disable-admission-plugins=ServiceAccount",)
    # A Node keeps the state that a test gave it, though no kubelet reports.
    CONTROLLER_FLAGS = ("--node-monitor-grace-period=24h", "--node-startup-grace-period=24h")

    def __init__(self, version=tools.KUBERNETES, scheduler=False):
        self._scheduler_names = [SCHEDULER, *(["default-scheduler"] if scheduler else [])]
        self.bin = tools.kubernetes_bin(version)
        self._running = {}

    def __enter__(self):
        self.folder = Path(tempfile.mkdtemp(prefix="unstick-cluster-"))
        try:
            self._start()
        except BaseException:
            self.stop()
            raise
        return self

    def __exit__(self, *_):
        self.stop()

    def stop(self):
        while self._running:
            self._running.popitem()[1].kill()
        shutil.rmtree(self.folder, ignore_errors=True)

    def stop_api_server(self):
        self._running.pop("kube-apiserver").kill()

    def start_api_server(self):
        self._spawn(
            "kube-apiserver",
            f"--etcd-servers={self.cluster.etcd}",
            f"--secure-port={self.cluster.port}",
            "--bind-address=127.0.0.1",
            "--advertise-address=127.0.0.1",
            "--endpoint-reconciler-type=none",
            # Whatever dials a Service stays on this machine.
            "--service-cluster-ip-range=127.96.0.0/16",
            "--enable-aggregator-routing",
            "--tls-cert-file=server.crt",
            "--tls-private-key-file=server.key",
            "--client-ca-file=ca.crt",
            "--token-auth-file=tokens.csv",
            "--authorization-mode=RBAC",
            "--service-account-issuer=https://127.0.0.1",
            "--service-account-key-file=accounts.key",
            "--service-account-signing-key-file=accounts.key",
            "--audit-policy-file=audit-policy.json",
            "--audit-log-path=audit.log",
            "--audit-log-maxsize=10000",
            *self.API_SERVER_FLAGS,
        )
        self._wait_until_served("/readyz")

    def _start(self):
        api_port, etcd_port, peer_port = free_ports(3)
        etcd, token = f"http://127.0.0.1:{etcd_port}", secrets.token_hex(16)
        facts = {"bin": str(self.bin), "port": api_port, "etcd": etcd, "token": token}
        (self.folder / "facts.json").write_text(json.dumps(facts))
        (self.folder / "audit-policy.json").write_text(json.dumps(_AUDIT_POLICY))
        (self.folder / "tokens.csv").write_text(f"{token},token-admin,1,system:masters\n")
        certificates.write_all(self.folder)

        self.cluster = Cluster(self.folder)
        self.cluster.write_kubeconfig(self.cluster.kubeconfig)
        self._spawn(
            "etcd",
            "--data-dir=etcd-data",
            "--unsafe-no-fsync",
            f"--listen-client-urls={etcd}",
            f"--advertise-client-urls={etcd}",
            f"--listen-peer-urls=http://127.0.0.1:{peer_port}",
        )
        self.start_api_server()
        self._start_controllers()

    def _start_controllers(self):
        user = self.cluster.certificate_user("controllers")
        kubeconfig = self.cluster.write_kubeconfig(self.folder / "controllers.kubeconfig", user)
        self._spawn(
            "kube-controller-manager",
            f"--kubeconfig={kubeconfig}",
            "--leader-elect=false",
            "--secure-port=0",
            "--bind-address=127.0.0.1",
            *(["--port=0"] if self._has_insecure_port() else []),
            "--root-ca-file=ca.crt",
            "--service-account-private-key-file=accounts.key",
            "--kube-api-qps=500",
            "--kube-api-burst=1000",
            "--concurrent-namespace-syncs=30",
            "--pvclaimbinder-sync-period=1s",
            *self.CONTROLLER_FLAGS,
        )
        # The old scheduler ignores --port=0 beside --config, so that port would stay open.
        if not self._has_insecure_port():
            self._start_scheduler(kubeconfig)
        self._wait_until_served("/api/v1/namespaces/default/serviceaccounts/default")

    def _start_scheduler(self, kubeconfig):
        configuration = {
            "apiVersion": "kubescheduler.config.k8s.io/v1",
            "kind": "KubeSchedulerConfiguration",
            "clientConnection": {"kubeconfig": str(kubeconfig)},
            "leaderElection": {"leaderElect": False},
            "profiles": [{"schedulerName": name} for name in self._scheduler_names],
        }
        (self.folder / "scheduler.json").write_text(json.dumps(configuration))
        self._spawn(
            "kube-scheduler",
            "--config=scheduler.json",
            "--secure-port=0",
            "--bind-address=127.0.0.1",
        )

    def _has_insecure_port(self):
        """Before 1.22 the controllers also listen on a fixed port of every address."""
        return int(self.cluster.request("GET", "/version")["minor"].rstrip("+")) < 22

    def _spawn(self, program, *flags):
        self._running[program] = Tethered(
            [self.bin / program, *flags],
            self.folder / f"{program}.log",
            cwd=self.folder,
            # Spend memory to save CPU, which is what the tests run short of.
            env={"GOGC": "200"},
        )

    def _wait_until_served(self, path):
        def served():
            try:
                self.cluster.request("GET", path)
            except (OSError, ApiError):
                return False
            return True

        try:
            wait_for(served, path)
        except AssertionError as error:
            logs = [self.folder / f"{program}.log" for program in self._running]
            tails = "".join(f"\n--- {log.name}\n{log.read_text()[-2000:]}" for log in logs)
            raise RuntimeError(f"the control plane did not start: {error}{tails}") from None
