"""What k9s pastes into the arguments of contrib/k9s.yaml."""

import pytest

from kubectl_unstick.cli import k9s
from kubectl_unstick.cluster import kubeconfig
from kubectl_unstick.model.errors import UsageError
from support.stuck import helm

CONFIG = {
    "current-context": "prod",
    "contexts": [{"name": "prod", "context": {"cluster": "prod", "user": "me"}}],
    "clusters": [{"name": "prod", "cluster": {"server": "https://127.0.0.1:6443"}}],
    "users": [{"name": name, "user": {}} for name in ("me", "admin")],
}


@pytest.fixture
def flags(monkeypatch):
    monkeypatch.setattr(kubeconfig, "read", lambda _: CONFIG)
    monkeypatch.setattr(kubeconfig, "find_kubectl", lambda: "kubectl")
    return lambda user, groups="n/a": k9s.connection([], user, groups)


def test_only_an_impersonated_user_is_passed_on(flags):
    assert flags("me") == flags("n/a") == []
    assert flags("jo") == [("as", "jo")]
    assert flags("admin", "a,b") == [("as", "admin"), ("as-group", "a"), ("as-group", "b")]


def test_another_user_of_the_kubeconfig_could_mean_either_flag(flags):
    with pytest.raises(UsageError, match="--as or by --user"):
        flags("admin")


def test_row_of_the_helm_view(world):
    _, name, *scope = helm.pending_upgrade(world).split()

    shown = world.command(f"why helm./{name} {' '.join(scope)} --k9s-user=jo --k9s-groups=n/a", 3)

    shown.mentions("pending-upgrade", f"helm/{name}", "--as=jo")
    assert "k9s" not in shown.stdout
