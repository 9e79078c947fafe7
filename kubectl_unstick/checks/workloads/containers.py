"""Reads a pod container by container: from what the kubelet reports to a cause and its cure."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import NamedTuple

from kubectl_unstick.kube.events import Event
from kubectl_unstick.kube.pods import (
    BEING_CREATED,
    container_statuses,
    containers_in,
    is_between_crashes,
    last_end,
    length_of,
    was_cut_off,
)
from kubectl_unstick.model.kinds import CONFIG_MAP, SECRET, SERVICE_ACCOUNT
from kubectl_unstick.model.objects import Json, Object, Ref, dig
from kubectl_unstick.model.text import count, excerpt
from kubectl_unstick.model.times import format_duration, parse_time
from kubectl_unstick.model.waits import WaitFor

_BAD_IMAGE = (
    *("ErrImagePull", "ImagePullBackOff", "ErrImageNeverPull", "InvalidImageName"),
    *("ImageInspectError", "RegistryUnavailable", "SignatureValidationFailed"),
)
_LONGEST_BACK_OFF = 300
_MANY_RESTARTS = 5
# The exit codes of a container that was told to stop.
_STOPPED = (0, 137, 143)
_CORRECT_IMAGE = "correct the image in {template}"
LOG_IN = "correct the image's name or imagePullSecrets in {template}"
# What the runtime says of a pull; what that means; the cure; and whether it is permanent.
_PULLS = (
    (
        "ErrImageNeverPull",
        "it is not on the node, and imagePullPolicy is Never",
        "load the image onto the node, or change imagePullPolicy in {template}",
        True,
    ),
    ("InvalidImageName", "that is not a valid image name", _CORRECT_IMAGE, True),
    (
        r"too ?many ?requests|rate limit|QPS exceeded",
        "a rate limit is reached",
        "wait, or use a login (imagePullSecrets) or a mirror in {template}",
        False,
    ),
    (
        "no match for platform|no matching manifest",
        "it is not built for the node's platform",
        _CORRECT_IMAGE,
        True,
    ),
    (
        "repository does not exist or may require",
        "the registry has no such name, or wants a login",
        LOG_IN,
        True,
    ),
    (
        r"unauthorized|forbidden|(?<!permission )denied|authentication required|no basic auth",
        "the registry wants a login, or refuses the one that it got",
        LOG_IN,
        True,
    ),
    (
        r"code = NotFound|(:|404|manifest for .*) not found|(manifest|name) unknown",
        "the registry has no such name or tag",
        _CORRECT_IMAGE,
        True,
    ),
    (
        r"no such host|dial tcp: lookup",
        "the registry's name does not resolve",
        "correct the image in {template}, or mend the node's DNS",
        False,
    ),
    (
        r"x509|tls:|HTTP response to HTTPS",
        "the node does not trust the registry",
        "mend the registry's certificate, or the node's trust in it",
        False,
    ),
    (
        r"dial tcp|timeout|deadline exceeded",
        "the node cannot reach the registry",
        "correct the image in {template}, or mend the node's way to the registry",
        False,
    ),
    ("", "", "correct the image or imagePullSecrets in {template}", False),
)
_NEEDED = {kind.name.lower(): kind for kind in (SECRET, CONFIG_MAP, SERVICE_ACCOUNT)}
_SIGNALS = {126: "cannot execute", 127: "command not found", 137: "SIGKILL", 139: "SIGSEGV"}


class Trouble(NamedTuple):
    held_by: str
    # Both are the same for every pod that has this trouble. "{template}" is what makes the pod.
    what: str
    cure: str
    # The rest of the sentence, which differs from pod to pod.
    so_far: str = ""
    permanent: bool = False
    # It may be only a slow start, so the pod is given its time.
    may_pass: bool = False
    # It is known to be only slow.
    under_way: bool = False
    since: float | None = None
    restarts: int = 0
    evidence: Sequence[str] = ()
    # The container whose log may tell more.
    logged: Container | None = None
    # What a container or its probe wrote. Like a log, it may hold secrets.
    output: Sequence[str] = ()
    # The object that is missing, or that lacks `key`. Its namespace is the pod's.
    lacks: Ref | None = None
    key: str = ""


class Container(NamedTuple):
    pod: Object
    spec: Json
    status: Json
    # About this container, newest first.
    events: Sequence[Event]

    def __str__(self) -> str:
        return f"{'init ' * self.is_init}container {self.name}"

    @property
    def name(self) -> str:
        return str(self.status["name"])

    @property
    def is_init(self) -> bool:
        """A native sidecar is listed as one, but is not meant to end."""
        listed = self.spec in self.pod.get("spec.initContainers", [])
        return listed and self.spec.get("restartPolicy") != "Always"

    @property
    def restarts(self) -> int:
        return int(self.status.get("restartCount", 0))

    @property
    def end(self) -> Json:
        return last_end(self.status)

    @property
    def running_since(self) -> float | None:
        return parse_time(self.state("running").get("startedAt"))

    def state(self, name: str) -> Json:
        return dig(self.status, ("state", name)) or {}

    def said(self, reason: str, pattern: str, since: float | None = None) -> str:
        """The kubelet's latest such message."""
        fresh = (
            each for each in self.events if each.reason == reason and each.time >= (since or 0)
        )
        return next((each.message for each in fresh if re.search(pattern, each.message)), "")


class Failure(NamedTuple):
    container: str
    is_of_image: bool


def of(pod: Object, events: Sequence[Event] = ()) -> list[Container]:
    specs = {each["name"]: each for each in containers_in(pod.get("spec", {}))}
    return [
        Container(
            pod,
            specs.get(status["name"], {}),
            status,
            [each for each in events if each.container in ("", status["name"])],
        )
        for status in container_statuses(pod)
    ]


def failures(pod: Object) -> list[Failure]:
    """The containers that cannot start, or that have crashed and are not Ready since."""
    return [
        Failure(each.name, each.state("waiting").get("reason") in _BAD_IMAGE)
        for each in of(pod)
        if _waits(each) or _has_crashed(each)
    ]


def troubles(pod: Object, events: Sequence[Event], now: float) -> list[Trouble]:
    """At most one for each container. The certain ones come first."""
    rules = (_bad_image, _cannot_start, _crash, _outlived, _endless_init, _endless_hook, _unready)
    found = (
        next(filter(None, (rule(each, now) for rule in rules)), None) for each in of(pod, events)
    )
    return sorted(filter(None, found), key=lambda trouble: trouble.may_pass)


def is_warming_up(pod: Object) -> bool:
    """A startup probe has yet to pass. The kubelet restarts the container if it takes too long."""
    return any(each.state("running") and each.status.get("started") is False for each in of(pod))


def _waits(it: Container) -> str:
    reason = it.state("waiting").get("reason", "")
    return "" if reason in BEING_CREATED else str(reason)


def _has_crashed(it: Container) -> bool:
    """A crash loop runs for a moment between two crashes."""
    return bool(it.end.get("exitCode")) and not (it.status.get("ready") or was_cut_off(it.end))


def _bad_image(it: Container, now: float) -> Trouble | None:
    if _waits(it) not in _BAD_IMAGE:
        return None
    image, said = str(it.spec.get("image")), it.state("waiting").get("message", "")
    # Before 1.32, the status of a back-off does not repeat the error.
    if re.fullmatch(r'(Back-off pulling image "[^"]*")?', said):
        said = it.said("Failed", "^Failed to pull")
    # An image may have any name, such as "denied".
    words = f"{_waits(it)} " + re.sub(r'"[^"]*"|\S*/\S*(?=: |\s|$)', "", said).replace(image, "")
    _, meaning, cure, permanent = next(row for row in _PULLS if re.search(row[0], words, re.I))
    what = f"image {image} cannot be pulled: {meaning or _end_of(said, 120) or _waits(it)}"
    evidence = [f"{it} is in {_waits(it)}{said and ': '}{_end_of(said, 300)}"]
    return Trouble(str(it), what, cure, permanent=permanent, evidence=evidence)


def _cannot_start(it: Container, now: float) -> Trouble | None:
    reason, said = _waits(it), it.state("waiting").get("message", "")
    # Its program never ran, so this message is the runtime's own.
    if it.end.get("reason") in ("StartError", "ContainerCannotRun") and not it.state("running"):
        reason, said = it.end["reason"], it.end.get("message", "")
    if reason in ("", "CrashLoopBackOff"):
        return None
    if missing := missing_in(said):
        return missing._replace(what=f"{missing.what}, and {it} needs it")
    if command := re.search(r'exec: "([^" ]*)( ?)[^"]*": (?:stat [^:]*: )?([^:]*)', said):
        program = f'"{command[1]}{command[2] and " ..."}"'
        what = f"{it} cannot run its command {program}: {command[3]}"
        return Trouble(str(it), what, "correct the command or image in {template}", permanent=True)
    if "Hook" in reason:
        return _post_start(it, "fails")._replace(output=[said])
    # Without the pod's name and uid, so that pods with this cause are told once.
    what = f"{it} cannot start: {_end_of(said.partition(' (pod: ')[0], 200) or reason}"
    return Trouble(str(it), what, "correct that in {template}", permanent="runAsNonRoot" in said)


def _post_start(it: Container, does: str) -> Trouble:
    return Trouble(str(it), f"the postStart hook of {it} {does}", "correct that hook in {template}")


def _endless_hook(it: Container, now: float) -> Trouble | None:
    """The kubelet reports nothing of the container until the hook has ended."""
    has_hook = it.state("waiting") and dig(it.spec, ("lifecycle", "postStart"))
    if not (has_hook and any(each.reason == "Started" for each in it.events)):
        return None
    return _post_start(it, "has not ended")._replace(may_pass=True)


def missing_in(said: str) -> Trouble | None:
    """What the kubelet or the server says that a pod lacks."""
    if found := re.search(r'(secret|configmap|serviceaccount)s? "([^"]+)" not found', said):
        return missing(Ref(_NEEDED[found[1]], "", found[2]))
    if found := re.search(r"couldn't find key (\S+) in (Secret|ConfigMap) \S+/(\S+)", said):
        return missing(Ref(_NEEDED[found[2].lower()], "", found[3]), found[1])
    return None


def missing(ref: Ref, key: str = "") -> Trouble:
    if key:
        cure = f"add the key to {ref}, or correct it in {{template}}"
        return Trouble(str(ref), f"key {key} is not in {ref}", cure, lacks=ref, key=key)
    cure = f"create {ref}, or correct its name in {{template}}"
    return Trouble(str(ref), f"{ref} does not exist", cure, lacks=ref)


def _crash(it: Container, now: float) -> Trouble | None:
    end, policy = it.end, it.pod.get("spec.restartPolicy", "Always")
    backs_off = _waits(it) == "CrashLoopBackOff"
    # Under Always, even an exit with 0 is followed by a restart.
    must_run = it.state("terminated") and policy == "Always" and not it.is_init
    looping = backs_off or must_run or is_between_crashes(it.status, now)
    if not (looping or _has_crashed(it)) or was_cut_off(end):
        return None
    # An old crash does not explain why it is not Ready now.
    if not looping and now - (it.running_since or now) > WaitFor.START.seconds:
        return None
    code, started = end.get("exitCode"), parse_time(end.get("startedAt"))
    how = f"exit code {code}" + (f" ({_SIGNALS[code]})" if code in _SIGNALS else "")
    again = it.restarts > 1 or backs_off
    what = f"{it} {'keeps crashing' if again else 'has crashed'}{f' with {how}' if end else ''}"
    trouble = Trouble(str(it), what, "", logged=it, output=end.get("message", "").splitlines())
    # In a long loop the kubelet drops most of its events, so an older one must do.
    heard_since = None if code in _STOPPED or it.restarts > _MANY_RESTARTS else started
    if end.get("reason") == "OOMKilled":
        trouble = _out_of_memory(it)
    elif code in _STOPPED and it.said("FailedPostStartHook", ""):
        trouble = _post_start(it, "fails")
    elif killed := re.search(r"failed (\w+) probe", it.said("Killing", "probe", heard_since)):
        probe = _probe(it, killed[1], started)
        trouble = probe._replace(what=f"{probe.what}; the kubelet restarts it")
    elif code == 0:
        cure = "give {template} a command that keeps running, or make it a Job"
        what = f"{it} keeps ending with exit code 0, but restartPolicy is {policy}"
        trouble = trouble._replace(what=what, cure=cure)
    elif it.running_since and not looping:
        # It runs again, and may only need its time to become Ready.
        trouble = trouble._replace(may_pass=True)
    state = "; it is Ready between crashes" if it.status.get("ready") else ""
    state = "; CrashLoopBackOff" if backs_off else state
    return trouble._replace(
        so_far=f" ({count(it.restarts, 'restart')}{state})" if it.restarts or state else "",
        restarts=it.restarts,
        since=_loop_began(it),
    )


def _loop_began(it: Container) -> float | None:
    """The kubelet keeps only the last crash, so we count back from it, at most to the start."""
    finished = parse_time(it.end.get("finishedAt"))
    span = it.restarts * (min(length_of(it.end), 2 * _LONGEST_BACK_OFF) + _LONGEST_BACK_OFF)
    return finished and max(finished - span, it.pod.created_at)


def _out_of_memory(it: Container) -> Trouble:
    own = dig(it.spec, ("resources", "limits", "memory"))
    if limit := own or it.pod.get("spec.resources.limits.memory"):
        what = f"{it} is OOMKilled at {'its' if own else 'the pod-level'} memory limit of {limit}"
        return Trouble(str(it), what, "raise resources.limits.memory in {template}")
    what = f"{it} is OOMKilled: it has no memory limit, and its node ran out"
    return Trouble(str(it), what, "raise resources.requests.memory in {template}")


def _outlived(it: Container, now: float) -> Trouble | None:
    pod = it.pod
    names = {each["name"] for each in pod.get("spec.containers", [])}
    running = [each.name for each in of(pod) if each.name in names and each.state("running")]
    if not (running and it.name in names and it.state("terminated").get("exitCode") == 0):
        return None
    others = ", ".join(running)
    return Trouble(
        f"container {others}",
        f"{it} has finished, but container {others} still runs, so the pod does not complete",
        f"if {others} is a sidecar, make it a native one in {{template}}: an init container with"
        " restartPolicy: Always. Deleting the pod would run the work again",
        may_pass=True,
        since=parse_time(it.end.get("finishedAt")),
    )


def _endless_init(it: Container, now: float) -> Trouble | None:
    if not (it.is_init and it.running_since):
        return None
    so_far = f" after {format_duration(now - it.running_since)}"
    what = f"{it} has not ended"
    return Trouble(str(it), what, "", so_far, may_pass=True, since=it.running_since, logged=it)


def _unready(it: Container, now: float) -> Trouble | None:
    kind = "startup" if it.status.get("started") is False else "readiness"
    if it.status.get("ready") or not (it.state("running") and f"{kind}Probe" in it.spec):
        return None
    return _probe(it, kind, it.running_since)._replace(may_pass=True)


def _probe(it: Container, kind: str, since: float | None) -> Trouble:
    probe, pattern = it.spec.get(f"{kind}Probe") or {}, f"(?i)^{kind} probe"
    # The kubelet sends a repeated event only now and then.
    said = it.said("Unhealthy", pattern, since) or it.said("Unhealthy", pattern)
    words, output = said.partition(": ")[2].strip(), []
    if "exec" in probe or not probe:
        words, output = "", [f"{kind} probe: {line}" for line in words.splitlines()]
    # Without the pod's own address, and without a query, which may hold a token.
    words = re.sub(r'Get "[^"]*": |dial tcp \S+ (connect: )?| ?\(Client.Timeout.*', "", words)
    what = f"the {kind} probe of {it} ({_target(probe)}) {'fails' if said else 'has not passed'}"
    ports = [str(each.get("containerPort")) for each in it.spec.get("ports") or []]
    port = next((each["port"] for each in _network(probe)), None)
    elsewhere = isinstance(port, int) and ports and str(port) not in ports
    hint = f"; the container declares port {', '.join(ports)}" if elsewhere else ""
    cure = f"correct {kind}Probe in {{template}}, or find out why the application fails it"
    names = [each["name"] for each in it.spec.get("ports") or [] if "name" in each]
    if isinstance(port, str) and port not in names:
        words = f"the container has no port of that name{', only ' * bool(names)}{', '.join(names)}"
        cure = f"correct the port of {kind}Probe in {{template}}"
    what += f"{words and ': '}{excerpt(words, 120)}{hint}"
    return Trouble(str(it), what, cure, logged=it, output=output)


def _network(probe: Json) -> list[Json]:
    return [probe[name] for name in ("httpGet", "tcpSocket", "grpc") if name in probe]


def _target(probe: Json) -> str:
    if "httpGet" in probe:
        path = probe["httpGet"].get("path", "/").partition("?")[0]
        return f"GET {path} on port {probe['httpGet']['port']}"
    for each in _network(probe):
        return f"{'gRPC' if 'grpc' in probe else 'TCP'} port {each['port']}"
    # Any argument but a path may be a password.
    program, *rest = dig(probe, ("exec", "command")) or [""]
    paths = [word for word in rest if re.fullmatch(r"/[\w./-]+", word)]
    return " ".join(["exec", program, *paths, *["..."] * (paths != rest)])


def _end_of(said: str, limit: int) -> str:
    """Go puts the cause of an error last."""
    line = " ".join(said.split())
    return line if len(line) <= limit else f"...{line[-limit:].partition(' ')[2] or line[-limit:]}"
