"""Starts the proxy while the heavy modules are imported: each takes about a tenth of a second."""

from __future__ import annotations

import gc
import importlib
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager

from kubectl_unstick.cluster import kubeconfig
from kubectl_unstick.cluster.proxy import Proxy

# These are imported on first use, or earlier if we would only be waiting for kubectl.
_OFTEN_NEEDED = ("kubectl_unstick.checks.finalizers", "tabulate", "kubectl_unstick.goals.free")


@contextmanager
def importing() -> Iterator[None]:
    """Modules live until we exit, and looking for garbage among them is a tenth of a run."""
    gc.disable()
    yield
    gc.freeze()
    gc.set_threshold(50_000)
    gc.enable()


@contextmanager
def proxy_for(
    connection: Sequence[tuple[str, str]],
    namespace: str,
    *,
    may_prompt: bool,
    meanwhile: Callable[[], object] = lambda: None,
) -> Iterator[Proxy]:
    with ExitStack() as cleanup:

        def start() -> Proxy:
            proxy = Proxy(kubeconfig.resolve(connection, namespace), may_prompt=may_prompt)
            cleanup.callback(proxy.close)
            return proxy

        with importing():
            with ThreadPoolExecutor(1) as pool:
                starting = pool.submit(start)
                importlib.import_module("kubectl_unstick.cli.runner")
                meanwhile()
            proxy = starting.result()
            for module in _OFTEN_NEEDED:
                if proxy.is_starting():
                    importlib.import_module(module)
        proxy.wait_until_serving()
        yield proxy
