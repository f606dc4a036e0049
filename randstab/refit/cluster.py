"""Sending refits to a Dask cluster."""

from collections.abc import Iterator
from contextlib import contextmanager

from randstab.core.checks import check_number
from randstab.core.errors import ParameterError, ResourceError


@contextmanager
def dask_cluster(address: str | None, timeout: float = 30) -> Iterator[None]:
    """Sends refits to a Dask cluster, inside a `with` block.

    There, a call with `n_jobs=-1` runs on the scheduler's workers, which need randstab installed.
    On one kind of processor the results are the same to the bit. If a worker dies, its refits run
    again elsewhere. For speed give the workers processes and not threads, since the threads of one
    process take turns with any learner but ours and scikit-learn's. It needs the `dask` extra.

    Parameters
    ----------
    address : str
        Of a scheduler that is running already, such as "tcp://HOST:8786".
    timeout : float, default=30
        Seconds to wait for the scheduler, and then for its first worker.

    Yields
    ------
    None
        The connection closes when the block ends. The cluster keeps running.

    Raises
    ------
    ResourceError
        If Dask is not installed, or no scheduler or worker answers in time.

    Examples
    --------
    A cluster inside this process stands in for a real one.

    >>> from distributed import LocalCluster
    >>> cluster = LocalCluster(
    ...     n_workers=1, host="127.0.0.1", protocol="tcp", processes=False, dashboard_address=None
    ... )
    >>> train, test = rs.Synthetic("moons")(60).split()
    >>> with cluster, rs.dask_cluster(cluster.scheduler_address):
    ...     found = rs.stability(rs.SVM(), train, test, n_jobs=-1)
    >>> found.hypothesis == rs.stability(rs.SVM(), train, test).hypothesis
    True
    """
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
