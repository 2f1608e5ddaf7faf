"""Datasets, requests, results and shards, in a directory or a bucket."""

import errno
import os
import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO
from uuid import uuid4

import fsspec

from spinflow.settings import Settings
from spinflow.store.refs import Ref

TABLE = "table"
SUMMARY = "summary.json"
REQUEST = "request.json"
RESULT = "result.json"
SHARDS = "shards"

STALE_SECONDS = 3600  # after which an untouched temporary file belongs to a dead process


class Files:
    """A file is seen whole or not at all, and is durable once written. Make a new one after a fork."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._local = settings.storage_url is None
        if self._local:
            self._system, self._root = fsspec.filesystem("file"), str(settings.data_dir / "files")
            return
        assert settings.s3_access_key
        assert settings.s3_secret_key
        self._system, self._root = fsspec.url_to_fs(
            settings.storage_url,
            endpoint_url=settings.s3_endpoint_url,
            key=settings.s3_access_key.get_secret_value(),
            secret=settings.s3_secret_key.get_secret_value(),
            client_kwargs={"region_name": settings.s3_region},
            use_listings_cache=False,  # other machines write too
        )

    def open(self, ref: Ref, name: str) -> IO[bytes]:
        try:
            file: IO[bytes] = self._system.open(f"{self._root}/{ref}/{name}", "rb")
        except FileNotFoundError:
            raise ref.missing() from None
        return file

    def read(self, ref: Ref, name: str) -> bytes:
        with self.open(ref, name) as file:
            return file.read()

    @contextmanager
    def create(self, ref: Ref, name: str) -> Iterator[IO[bytes]]:
        path = f"{self._root}/{ref}/{name}"
        if self._local:
            with _replacing(Path(path), _partials(self._settings)) as file:
                yield file
                check_space(self._settings)
            return
        upload = self._system.open(path, "wb")
        try:
            yield upload
        except BaseException:
            upload.discard()
            raise
        upload.close()

    def write(self, ref: Ref, name: str, content: bytes) -> None:
        with self.create(ref, name) as file:
            file.write(content)

    def remove(self, folder: object) -> None:
        """Delete a folder, if it is there."""
        with suppress(FileNotFoundError):
            self._system.rm(f"{self._root}/{folder}", recursive=True)


def check_space(settings: Settings) -> None:
    """Act as if the disk were full once only the reserve is left."""
    if shutil.disk_usage(settings.data_dir).free < settings.reserve_mb * 2**20:
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))


def scratch(settings: Settings) -> Path:
    """Holds a folder for each request under way."""
    return settings.data_dir / "scratch"


def clear_stale(settings: Settings) -> None:
    """Delete the temporary files of dead processes."""
    for path in [*scratch(settings).glob("*"), *_partials(settings).glob("*")]:
        with suppress(FileNotFoundError):
            if max(each.stat().st_mtime for each in [path, *path.glob("*")]) < time.time() - STALE_SECONDS:
                (shutil.rmtree if path.is_dir() else os.remove)(path)


def _partials(settings: Settings) -> Path:
    """Holds files while they are written. It is among the others, so that a rename can move them."""
    return settings.data_dir / "files" / ".partial"


@contextmanager
def _replacing(path: Path, partials: Path) -> Iterator[IO[bytes]]:
    """Write under another name, flush to the disk, then rename."""
    changed = [path.parent, *(folder.parent for folder in path.parents if not folder.exists())]
    path.parent.mkdir(parents=True, exist_ok=True)
    partials.mkdir(exist_ok=True)
    partial = partials / uuid4().hex
    try:
        with partial.open("wb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)
    for folder in changed:
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
