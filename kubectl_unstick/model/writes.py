"""The writes that a step can make, as data.

Each one gives its request, conditional on what the decision used, and can tell from a later read
whether it took effect. The same value is printed, probed, journalled and applied.
"""

from __future__ import annotations

from typing import Any, NamedTuple, Union

from kubectl_unstick.model.objects import OUR_NAME, Json, Object, Ref, dig

FieldPath = tuple[Union[str, int], ...]

EXEMPTION_PREFIX = f"{OUR_NAME}/"


class Request(NamedTuple):
    method: str
    path: str
    body: Any


class Change(NamedTuple):
    """One field, with None for absent. With `before == after` it is only a guard."""

    path: FieldPath
    before: Any
    after: Any

    @classmethod
    def of(cls, obj: Object, path: FieldPath, after: Any) -> Change:
        return cls(path, dig(obj.raw, path), after)

    @classmethod
    def guard(cls, obj: Object, *path: str | int) -> Change:
        return cls.of(obj, path, dig(obj.raw, path))

    @property
    def is_guard(self) -> bool:
        return bool(self.before == self.after)

    def operations(self) -> list[Json]:
        pointer = "".join(f"/{str(key).replace('~', '~0').replace('/', '~1')}" for key in self.path)
        test = {"op": "test", "path": pointer, "value": self.before}
        if self.is_guard:
            return [test]
        if self.after is None:
            return [test, {"op": "remove", "path": pointer}]
        return [test, {"op": "add", "path": pointer, "value": self.after}]


class Edit(NamedTuple):
    """A JSON patch. Testing fields rather than resourceVersion lets it through on a busy object."""

    changes: tuple[Change, ...]
    subresource: str = ""

    def request(self, ref: Ref, current: Object | None) -> Request:
        same_object = Change(("metadata", "uid"), ref.uid, ref.uid)
        operations = [op for change in (same_object, *self.changes) for op in change.operations()]
        return Request("PATCH", f"{ref.path}/{self.subresource}".rstrip("/"), operations)

    def applies(self, current: Object) -> bool:
        return all(dig(current.raw, change.path) == change.before for change in self.changes)

    def holds(self, current: Object | None) -> bool:
        return current is None or all(
            _shows(change, dig(current.raw, change.path))
            for change in self.changes
            if not change.is_guard
        )


def _shows(change: Change, value: Any) -> bool:
    if not isinstance(change.before or change.after, list):
        return bool(value == change.after)
    # Others may add to a list meanwhile, so look only for our own additions and removals.
    before, after, now = change.before or [], change.after or [], value or []
    ours = (item for item in before + after if (item in before) != (item in after))
    return all((item in now) == (item in after) for item in ours)


class Delete(NamedTuple):
    grace: int | None = None
    # DELETE can be conditional only on uid and resourceVersion, so we check these just before it.
    guards: tuple[Change, ...] = ()
    resource_version: str = ""

    def request(self, ref: Ref, current: Object | None) -> Request:
        options: Json = {"preconditions": {"uid": ref.uid}}
        if self.resource_version:
            options["preconditions"]["resourceVersion"] = self.resource_version
        if self.grace is not None:
            options["gracePeriodSeconds"] = self.grace
        # Naming a policy would strip `orphan` from an object that has it.
        if not (current and {"orphan", "foregroundDeletion"} & set(current.finalizers)):
            options["propagationPolicy"] = "Background"
        return Request("DELETE", ref.path, options)

    def applies(self, current: Object) -> bool:
        return Edit(self.guards).applies(current)

    def holds(self, current: Object | None) -> bool:
        if current is None or self.grace is None:
            return current is None or current.deleting
        return bool(current.get("metadata.deletionGracePeriodSeconds") == self.grace)


class Evict:
    """Deletes a pod only if its disruption budget agrees."""

    def request(self, ref: Ref, current: Object | None) -> Request:
        eviction = {
            "apiVersion": "policy/v1",
            "kind": "Eviction",
            "metadata": {"name": ref.name, "namespace": ref.namespace},
            "deleteOptions": {"preconditions": {"uid": ref.uid}},
        }
        return Request("POST", f"{ref.path}/eviction", eviction)

    def applies(self, current: Object) -> bool:
        return True

    def holds(self, current: Object | None) -> bool:
        return current is None or current.deleting


class Create(NamedTuple):
    manifest: Json
    # A namespace that is opened only so that its leftovers can be patched.
    delete_at_once: bool = False

    def request(self, ref: Ref, current: Object | None) -> Request:
        return Request("POST", ref.kind.path(ref.namespace), self.manifest)

    def applies(self, current: Object) -> bool:
        return False

    def holds(self, current: Object | None) -> bool:
        return current is not None


class Finalize(NamedTuple):
    """Takes names out of a namespace's spec.finalizers, which only PUT on /finalize can do."""

    before: tuple[str, ...]
    remove: tuple[str, ...]

    def request(self, ref: Ref, current: Object | None) -> Request:
        assert current is not None
        left = [name for name in self.before if name not in self.remove]
        # The subresource writes metadata too, so it gets the whole object.
        head = {"apiVersion": "v1", "kind": "Namespace"}
        body = {**head, **current.raw, "spec": {"finalizers": left}}
        return Request("PUT", f"{ref.path}/finalize", body)

    def applies(self, current: Object) -> bool:
        return tuple(current.get("spec.finalizers", [])) == self.before

    def holds(self, current: Object | None) -> bool:
        return current is None or not set(self.remove) & set(current.get("spec.finalizers", []))


class Exempt(NamedTuple):
    """Adds a CEL term to this run's one matchCondition on a webhook."""

    webhook: str
    run: str
    expression: str

    def request(self, ref: Ref, current: Object | None) -> Request:
        assert current is not None
        index, ours = self._locate(current)
        path = ("webhooks", index, "matchConditions")
        others = [each for each in dig(current.raw, path) or [] if each != ours]
        expression = f"{ours['expression']} && {self.expression}" if ours else self.expression
        condition = {"name": EXEMPTION_PREFIX + self.run, "expression": expression}
        same_webhook = Change.guard(current, "webhooks", index, "name")
        edit = Edit((same_webhook, Change.of(current, path, [*others, condition])))
        return edit.request(ref, current)

    def applies(self, current: Object) -> bool:
        return self._locate(current)[0] >= 0

    def holds(self, current: Object | None) -> bool:
        return current is None or self.expression in self._locate(current)[1].get("expression", "")

    def _locate(self, configuration: Object) -> tuple[int, Json]:
        for index, webhook in enumerate(configuration.get("webhooks", [])):
            if webhook["name"] == self.webhook:
                named = {each["name"]: each for each in webhook.get("matchConditions") or []}
                return index, named.get(EXEMPTION_PREFIX + self.run, {})
        return -1, {}


class Unexempt(NamedTuple):
    """Removes a run's matchConditions by name, so that other people's edits survive."""

    run: str

    def request(self, ref: Ref, current: Object | None) -> Request:
        assert current is not None
        return Edit(self._changes(current)).request(ref, current)

    def applies(self, current: Object) -> bool:
        return True

    def holds(self, current: Object | None) -> bool:
        return current is None or not self._changes(current)

    def _changes(self, configuration: Object) -> tuple[Change, ...]:
        changes = []
        for index, webhook in enumerate(configuration.get("webhooks", [])):
            conditions = webhook.get("matchConditions") or []
            kept = [each for each in conditions if each["name"] != EXEMPTION_PREFIX + self.run]
            if kept != conditions:
                path = ("webhooks", index, "matchConditions")
                changes.append(Change(path, conditions, kept or None))
        return tuple(changes)


Write = Union[Edit, Delete, Evict, Create, Finalize, Exempt, Unexempt]
