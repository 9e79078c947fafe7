"""From a seed to a world. A change here gives every seed another world."""

import random

from support.worlds import tenants
from support.worlds.model import (
    CLAIM,
    CRD,
    FIRST_RICH_SEED,
    GADGET,
    LATE,
    NAMESPACE,
    POD,
    PROMPT,
    SCALED_AWAY,
    SET,
    SLOW,
    VOLUME,
    WIDGET,
    Key,
    Thing,
    User,
    World,
)

_ROOTS = {NAMESPACE: 6, CRD: 3, GADGET: 2, "ConfigMap": 3, WIDGET: 1, SET: 7, POD: 1, CLAIM: 3}
_INSIDE = {"ConfigMap": 3, "Secret": 2, WIDGET: 1, SET: 2, POD: 2, CLAIM: 1}
_OUTSIDE = {NAMESPACE: 4, CRD: 2, GADGET: 1}


def pick(dice, weights):
    return dice.choices(list(weights), list(weights.values()))[0]


def draw(seed, name):
    world = _Drawing(seed, name).finish()
    if seed >= FIRST_RICH_SEED:
        tenants.move_in(world)
    return world


class _Drawing:
    """Grows a chain from the thing that is deleted down to a disk, then tangles it."""

    def __init__(self, seed, name):
        self.dice = random.Random(seed)
        self.world = World(seed, name)

    def finish(self):
        chain = self._chain()
        for _ in range(self.dice.randint(0, 2)):
            self._below(self.dice.choice(chain), CLAIM if self._chance(0.5) else None)
        self._tangle()
        self._delete(chain)
        self._force(chain[0])
        if self._chance(0.2):
            self._delete([self.dice.choice(list(self.world.things.values()))])
        if self._chance(0.35):
            self.world.user = self._user(chain)
        return self.world

    def _chance(self, share):
        return self.dice.random() < share

    # Things

    def _chain(self):
        chain = [self._add(pick(self.dice, _ROOTS))]
        if chain[0].key.kind in (SET, CLAIM):
            return chain
        for _ in range(self.dice.randint(0, 3)):
            chain.append(self._below(chain[-1]))
        if chain[-1].key.kind not in (SET, CLAIM):
            chain.append(self._below(chain[-1], CLAIM))
        return chain

    def _below(self, parent, kind=None):
        """Add something that goes when the parent does."""
        above = parent.key
        if above.kind == CRD and not kind and self._chance(0.8):
            return self._add(parent.traits["defines"])
        outside = not above.namespace and self._chance(0.5)
        kind = kind or pick(self.dice, _OUTSIDE if outside else _INSIDE)
        if above.kind == NAMESPACE and kind in _INSIDE and self._chance(0.75):
            return self._add(kind, above.name)
        thing = self._add(kind, above.namespace)
        if thing is not parent:
            thing.owners[above] = self._chance(0.8)
        return thing

    def _add(self, kind, namespace=""):
        if kind == CRD:
            return self._crd(self.dice.choice([WIDGET, GADGET]))
        if kind in (WIDGET, GADGET):
            self._crd(kind)
        namespace = (namespace or self._some_namespace()) if kind in _INSIDE else ""
        word = {NAMESPACE: "ns", CLAIM: "claim", SET: "set"}.get(kind, kind.lower())
        name = f"{word}{len(self.world.all(kind)) + 1}"
        thing = self._put(Key(kind, namespace, name if namespace else f"{self.world.name}-{name}"))
        if kind == CLAIM:
            self._disk(thing)
        elif kind == SET:
            self._replicas(thing)
        elif kind == POD:
            thing.traits["node"] = pick(self.dice, {"up": 6, "down": 3, "": 1})
        return thing

    def _put(self, key, **traits):
        return self.world.things.setdefault(key, Thing(key, traits=traits))

    def _crd(self, kind):
        return self._put(self.world.crd_of(kind), defines=kind)

    def _some_namespace(self):
        known = self.world.all(NAMESPACE)
        fresh = len(known) < 3 and (not known or self._chance(0.7))
        return (self._add(NAMESPACE) if fresh else self.dice.choice(known)).key.name

    def _disk(self, claim, **traits):
        key = Key(VOLUME, "", f"{claim.key.namespace}-{claim.key.name}")
        self._put(key, policy="Delete" if self._chance(0.9) else "Retain", **traits)

    def _replicas(self, workload):
        replicas = pick(self.dice, {1: 1, 2: 3, 3: 2})
        # The scheduler finds no node for a replica whose volume is on one that has gone.
        homeless = replicas > 1 and self._chance(0.6)
        workload.traits.update(
            replicas=replicas,
            whenScaled=pick(self.dice, {"Delete": 3, "Retain": 1}),
            whenDeleted=pick(self.dice, {"Delete": 2, "Retain": 1}),
            order="Parallel" if homeless or self._chance(0.5) else "OrderedReady",
            node=pick(self.dice, {"up": 6, "down": 1}),
        )
        for ordinal in range(replicas):
            key = Key(CLAIM, workload.key.namespace, f"data-{workload.key.name}-{ordinal}")
            claim = self._put(key, set=workload.key.name)
            self._disk(claim, node="gone" if homeless and ordinal == replicas - 1 else "")

    def _tangle(self):
        things = list(self.world.things.values())
        for thing in things:
            # A StatefulSet manages the owners of its claims.
            if "set" not in thing.traits and self._chance(0.18 if thing.owners else 0.08):
                self._another_owner(thing, things)
            thing.held = self._chance(0.07)
        for pod in self.world.all(POD):
            claims = self._claims_in(pod.key.namespace)
            if claims and self._chance(0.7):
                pod.traits["claim"] = self.dice.choice(claims).key.name

    def _another_owner(self, thing, things):
        # Kubernetes never collects a cluster-scoped thing that names a namespaced owner.
        invalid = not thing.key.namespace and self._chance(0.15)
        possible = [
            other.key
            for other in things
            if other is not thing and (invalid or other.key.namespace in ("", thing.key.namespace))
        ]
        if possible:
            thing.owners[self.dice.choice(possible)] = not invalid and self._chance(0.7)

    def _claims_in(self, namespace):
        return [claim for claim in self.world.all(CLAIM) if claim.key.namespace == namespace]

    # What goes wrong

    def _delete(self, chain):
        """Delete the chain's top, and see that something is likely to hold that up."""
        top = chain[0]
        self.world.kubelet = pick(self.dice, {PROMPT: 6, SLOW: 3, LATE: 1})
        ordered = top.traits.get("order") == "OrderedReady" and top.traits["replicas"] > 1
        if ordered and self._chance(0.6):
            # An ordered scale-down stops at its first pod, so freeing that lets the others go.
            top.traits["node"] = "up"
            last = f"{top.key.name}-{top.traits['replicas'] - 1}"
            self.world.deletions[top.key._replace(kind=POD, name=last)] = SCALED_AWAY
            self.world.kubelet = PROMPT
            return
        if top.key.kind == NAMESPACE and self._chance(0.4):
            # By mistake, perhaps. For now, the grace period of a pod keeps its claims alive.
            claim = self._add(CLAIM, top.key.name)
            self._add(POD, top.key.name).traits.update(claim=claim.key.name, node="up")
            self.world.deletions[top.key] = "Background"
            self.world.kubelet = LATE
            return
        if top.key.kind == SET and self._chance(0.75):
            # Its first replica holds this claim, so freeing that takes a scale-down.
            first = top.key._replace(kind=CLAIM, name=f"data-{top.key.name}-0")
            self.world.deletions[first] = "Background"
            self.world.kubelet = pick(self.dice, {PROMPT: 1, SLOW: 1})
            return
        policy = pick(self.dice, {"Background": 6, "Foreground": 3, "Orphan": 1})
        if top.key.kind == CLAIM and self._chance(0.85):
            pod = self._add(POD, top.key.namespace)
            pod.traits.update(claim=top.key.name, node=pod.traits["node"] or "up")
            if self._chance(0.5):
                self._below(pod, CLAIM)
            if self._chance(0.3):
                top = self.world.things[Key(VOLUME, "", f"{top.key.namespace}-{top.key.name}")]
        else:
            self.dice.choice(self._waited_for(top, policy) or [top]).held = True
        self.world.deletions[top.key] = policy

    def _force(self, top):
        """Follow the recipe that is all over the web."""
        if self._chance({NAMESPACE: 0.15, CRD: 0.35}.get(top.key.kind, 0)):
            self.world.forced = top.key
            # A CRD that has gone leaves nothing that a command could name.
            top.held |= top.key.kind == CRD

    def _waited_for(self, top, policy):
        return [
            thing
            for key, thing in self.world.things.items()
            if (top.key.kind == NAMESPACE and key.namespace == top.key.name)
            or key.kind == top.traits.get("defines")
            or (policy == "Foreground" and thing.owners.get(top.key))
        ]

    def _user(self, chain):
        limit = pick(self.dice, {"claims": 3, "link": 4, "volumes": 1, "namespace": 2})
        if limit == "namespace":
            return User(only_namespace=next(e.key.namespace for e in chain if e.key.namespace))
        if limit == "volumes":
            return User(VOLUME, self.dice.choice([("list",), ("get", "list"), ("patch",)]))
        kind = CLAIM if limit == "claims" else self.dice.choice(chain[1:-1] or chain).key.kind
        return User(kind, self.dice.choice([("list",), ("get", "list")]))
