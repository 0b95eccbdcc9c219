"""Stand-ins for the parts of a cluster that need real machines: kubelets, Rook's operator, RKE2's etcd controller."""

from __future__ import annotations

import contextlib
import threading
from collections.abc import Callable, Iterator

from lab.kube import ApiError


@contextlib.contextmanager
def running(reconcile: Callable[[], None]) -> Iterator[None]:
    """Calls `reconcile` over and over on a thread of its own."""
    stop = threading.Event()

    def loop() -> None:
        while not stop.wait(0.1):
            try:
                reconcile()
            except ApiError as error:
                if error.status not in (404, 409):  # The object changed under us: the next round sees it.
                    raise

    thread = threading.Thread(target=loop)
    thread.start()
    try:
        yield
    finally:
        stop.set()
        thread.join()
