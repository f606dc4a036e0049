"""One run at a time in a folder."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryFile

from filelock import FileLock, Timeout

from randstab.core.errors import ResourceError


def require_writable(folder: Path) -> None:
    """Makes the folder, and tries a file in it."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        TemporaryFile(dir=folder).close()
    except OSError as error:
        raise _unwritable(folder, error) from None


def _unwritable(folder: Path, error: OSError) -> ResourceError:
    return ResourceError(
        f"Cannot write to {folder}: {error.strerror}. Choose another folder (for the command, "
        "hydra.run.dir or hydra.sweep.dir)."
    )


@contextmanager
def locked(folder: Path, by: str = "run") -> Iterator[None]:
    """Locks a folder. The system releases the lock even if the process is killed."""
    require_writable(folder)
    lock = FileLock(folder / f".randstab-{by}.lock", blocking=False)
    try:
        lock.acquire()
    except Timeout:
        raise ResourceError(
            f"Another {by} is working in {folder}. Wait for it to end, or choose another folder."
        ) from None
    except OSError as error:  # such as another user's lock file
        raise _unwritable(folder, error) from None
    try:
        yield
    finally:
        lock.release()


def remove_if_unused(folder: Path) -> None:
    """Deletes the folder of a job that never started."""
    with suppress(OSError, ResourceError):
        with locked(folder):
            if [path.name for path in folder.iterdir()] == [".randstab-run.lock"]:
                (folder / ".randstab-run.lock").unlink()
        folder.rmdir()
