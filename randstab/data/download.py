"""Finding a named data set's file: in $RANDSTAB_DATA, then in the cache, then online."""

import os
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from randstab.core.errors import DataError, describe


@dataclass(frozen=True)
class Download:
    file: str
    urls: tuple[str, ...]
    sha256: str | None = None
    """None only for a zip file, whose own checksums are checked as it is read."""


def cache_folder() -> Path:
    import pooch

    return Path(os.environ.get("RANDSTAB_CACHE") or pooch.os_cache("randstab")).expanduser()


def local_file(file: str) -> Path | None:
    folders = [os.environ.get("RANDSTAB_DATA"), cache_folder()]
    paths = [Path(folder).expanduser() / file for folder in folders if folder]
    return next((path for path in paths if path.is_file()), None)


def fetch(download: Download) -> Path:
    if found := local_file(download.file):
        return found
    import pooch

    pooch.get_logger().setLevel("WARNING")
    path, failures = cache_folder() / download.file, []
    downloader = pooch.HTTPDownloader(timeout=30)
    for url in download.urls:
        try:
            pooch.retrieve(url, download.sha256, path.name, path.parent, downloader=downloader)
        except OSError as error:
            failures.append(f"{url} ({type(error).__name__})")
        except ValueError:
            failures.append(f"{url} (wrong checksum)")
        else:
            if download.sha256 is not None or zipfile.is_zipfile(path):
                return path
            path.unlink()
            failures.append(f"{url} (not a whole zip file)")
    raise DataError(
        f"Could not download {' or '.join(failures)}. Offline, save it as {path}, or set "
        f"RANDSTAB_DATA to a folder that holds {download.file}. data=breast_cancer needs no "
        "download."
    )


@contextmanager
def reading(path: Path) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # each format's reader fails in its own way
        raise DataError(f"{path} is damaged ({describe(error)}). Delete or replace it.") from None
