"""The one place that connects to a Dask scheduler."""

import logging
from collections.abc import Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager, suppress
from importlib.metadata import version
from threading import Event, Thread
from time import monotonic
from typing import TYPE_CHECKING

from ogive.common.version import __version__
from ogive.errors import OgiveError, listing

if TYPE_CHECKING:
    from distributed import Client

SECONDS_TO_ANSWER = 10.0
SECONDS_FOR_A_WORKER = 60.0


@contextmanager
def connect(address: str) -> Iterator["Client"]:
    """A client of a scheduler that has workers, all of which run this version of ogive."""
    try:
        from distributed import KilledWorker
        from distributed.utils import silence_logging_cmgr
    except ImportError as error:
        raise OgiveError(
            "scheduler= (--scheduler) needs Dask. Install it with: pip install 'ogive[dask]'"
        ) from error
    # Dask logs a lost connection with pages of traceback; the errors below say what matters.
    with silence_logging_cmgr(logging.CRITICAL), _client(address) as client:
        _check_workers(client, address)
        ended, deserted = Event(), Event()
        Thread(target=_watch_workers, args=(client, ended, deserted), daemon=True).start()
        try:
            yield client
        except KilledWorker as error:
            raise OgiveError(
                f"Workers of {address} died on the same task again and again. "
                "See their logs, and give them more memory if they ran out."
            ) from error
        except Exception as error:
            # A closed client fails in several ways, according to what was being waited for.
            if deserted.is_set():
                raise _no_workers(address, "lost all its workers") from error
            if isinstance(error, CancelledError | OSError):
                raise OgiveError(
                    f"The Dask scheduler at {address} stopped answering. Restart it, and run again."
                ) from error
            raise
        finally:
            ended.set()


def _watch_workers(client: "Client", ended: Event, deserted: Event) -> None:
    """Close the client once there has long been no worker: Dask would wait for ever."""
    last_seen = monotonic()
    # A lost scheduler shows in the work itself.
    with suppress(Exception):
        while not ended.wait(SECONDS_FOR_A_WORKER / 20):
            if client.nthreads():
                last_seen = monotonic()
            elif monotonic() - last_seen > SECONDS_FOR_A_WORKER:
                deserted.set()
                client.close()
                return


def _no_workers(address: str, what: str) -> OgiveError:
    return OgiveError(
        f"The Dask scheduler at {address} {what}. "
        f"Start some with: dask worker {address} --nworkers CORES --nthreads 1"
    )


def _client(address: str) -> "Client":
    from distributed import Client

    remedy = "Give the address that `dask scheduler` prints, such as tcp://127.0.0.1:8786."
    # Without an address, Dask would start a cluster of its own.
    if not isinstance(address, str) or not address.strip():
        raise OgiveError(f"The scheduler is given as {address!r}. {remedy}")
    try:
        return Client(address, timeout=SECONDS_TO_ANSWER, set_as_default=False)
    except (OSError, ValueError, RuntimeError) as error:
        raise OgiveError(f"No Dask scheduler answers at {address} ({error}). {remedy}") from error


def _check_workers(client: "Client", address: str) -> None:
    try:
        client.wait_for_workers(1, timeout=SECONDS_FOR_A_WORKER)
    except TimeoutError as error:
        raise _no_workers(address, "has no workers") from error
    versions = client.run(version, "ogive", on_error="return")
    if others := [worker for worker, found in versions.items() if found != __version__]:
        raise OgiveError(
            f"The workers {listing(others, 3)} do not have ogive {__version__}. Install it there."
        )
