from support.memory import causes, steps


def test_manifest_whose_aliases_stand_for_too_much_is_refused(release):
    levels = "".join(f"  a{n + 1}: &a{n + 1} [{f'*a{n},' * 9}]\n" for n in range(12))
    release.record(f"apiVersion: v1\nkind: Secret\nmetadata:\n  a0: &a0 x\n{levels}  ? *a12\n")

    plan = release.plan(repair=True)

    assert (causes(plan), steps(plan)) == (["helm-record-unreadable"], [])
    assert "100 times the size" in repr(plan.findings)
