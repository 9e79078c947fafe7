import pytest

LEVELS = "".join(f"  a{n + 1}: &a{n + 1} [{f'*a{n},' * 9}]\n" for n in range(12))
BOMB = f"apiVersion: v1\nkind: Secret\nmetadata:\n  a0: &a0 x\n{LEVELS}  ? *a12\n"


@pytest.mark.parametrize(
    "command",
    [
        "why helm app",
        "helm app --repair --yes",
        "helm app --uninstall --yes",
        "what-if uninstall app",
    ],
)
def test_manifest_whose_aliases_stand_for_too_much_is_refused(world, release, command):
    release.record(BOMB)

    world.command(f"{command} -n shop", 2).mentions("100 times the size", "app.v1")

    assert not world.writes


def test_such_a_manifest_does_not_hide_a_lock_from_scan(world, release):
    release.record(BOMB, status="pending-install")

    world.command("scan", 3).mentions("helm/app")
