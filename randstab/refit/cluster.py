"""Sending refits to a Dask cluster."""

from collections.abc import Iterator
from contextlib import contextmanager

from randstab.core.checks import check_number
from randstab.core.errors import ParameterError, ResourceError


@contextmanager
def dask_cluster(address: str | None, timeout: float = 30) -> Iterator[None]:
    """Inside this block, work with `n_jobs=-1` goes to the scheduler's workers."""
    check_number("engine.timeout", timeout, above=0)
    if not isinstance(address, str) or not address:
        raise ParameterError("Dask needs its scheduler: set engine.address=tcp://HOST:8786.")
    try:
        from distributed import Client
    except ImportError:
        raise ResourceError("Dask is not installed. Install randstab's dask extra.") from None
    from joblib import parallel_config

    try:
        client = Client(address, timeout=timeout)
    except (OSError, ValueError):
        raise ResourceError(
            f"No Dask scheduler answers at {address}. Start one, or correct engine.address."
        ) from None
    with client:
        try:
            client.wait_for_workers(1, timeout=timeout)
        except TimeoutError:
            raise ResourceError(
                f"The scheduler has no worker. Run: dask worker {address}"
            ) from None
        with parallel_config(backend="dask", wait_for_workers_timeout=timeout):
            yield
