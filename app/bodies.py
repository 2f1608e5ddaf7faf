"""Request bodies: streamed to disk by the event loop, and taken apart by a helper."""

import hashlib
import os
from collections.abc import AsyncIterable, Callable
from dataclasses import dataclass
from pathlib import Path
from threading import Event

import anyio
from python_multipart import FormParser
from python_multipart.exceptions import FileError, FormParserError
from python_multipart.multipart import Field, File, parse_options_header

from spinflow.errors import InputError, LimitError
from spinflow.settings import Settings
from spinflow.store.files import check_space
from spinflow.store.problems import refusal

CHUNK_BYTES = 2**20
FORM = "multipart/form-data"


@dataclass(frozen=True)
class Body:
    """A body in a scratch folder."""

    path: Path
    content_type: str

    @property
    def is_form(self) -> bool:
        return self.content_type.lower().startswith(FORM)

    def parts(self, *names: str) -> dict[str, Path]:
        """Write each part of a form to a file beside the body. Only the parts named are allowed."""
        paths: dict[str, Path] = {}

        def keep(part: Field | File) -> None:
            name = (part.field_name or b"").decode(errors="replace")
            if name not in names or name in paths:
                allowed = " and ".join(f"one `{each}`" for each in names)
                raise InputError(f"The form may hold {allowed}, but also has {name[:64]!r}.")
            paths[name] = self.path.with_name(name)
            _move(part, paths[name])

        if not self._split(keep):
            raise refusal(400, "bad_form", "The multipart body is malformed or cut short.")
        if "file" not in paths:
            raise InputError("The form needs a part named `file`, as in `-F file=@data.csv`.")
        self.path.unlink()
        return paths

    def _split(self, keep: Callable[[Field | File], None]) -> bool:
        """Whether the form was whole."""
        ended = Event()
        boundary = parse_options_header(self.content_type)[1].get(b"boundary")
        config = {"UPLOAD_DIR": str(self.path.parent), "UPLOAD_DELETE_TMP": False}
        with self.path.open("rb") as file:
            try:
                parser = FormParser(FORM, keep, keep, ended.set, boundary, config=config)
                while chunk := file.read(CHUNK_BYTES):
                    parser.write(chunk)
            except FileError:
                raise  # the disk's fault
            except FormParserError:
                return False
        return ended.is_set()


def _move(part: Field | File, path: Path) -> None:
    if isinstance(part, Field):
        path.write_bytes(part.value or b"")
        return
    if part.in_memory:
        part.flush_to_disk()
    part.close()
    Path(os.fsdecode(part.actual_file_name or b"")).rename(path)


async def receive(
    chunks: AsyncIterable[bytes], path: Path, declared: str, most: int, settings: Settings
) -> None:
    """Stream a body to a file. `declared` is its Content-Length, by which it may be refused unread."""

    def check(size: int) -> None:
        if size > most:
            raise LimitError(f"The body is larger than the limit of {most:,} bytes.")

    def append(data: bytes) -> None:
        check_space(settings)
        with path.open("ab") as file:
            file.write(data)

    check(int(declared or 0))
    size = written = 0
    held: list[bytes] = []
    async for chunk in chunks:
        held.append(chunk)
        check(size := size + len(chunk))
        if size - written >= CHUNK_BYTES:
            await anyio.to_thread.run_sync(append, b"".join(held))
            held, written = [], size
    await anyio.to_thread.run_sync(append, b"".join(held))


def fingerprint(label: str, parts: dict[str, Path]) -> str:
    """A digest of what was sent. Unlike the body's, it does not depend on a form's boundary."""
    whole = hashlib.sha256(label.encode())
    for name, path in sorted(parts.items()):
        with path.open("rb") as file:
            whole.update(name.encode() + hashlib.file_digest(file, "sha256").digest())
    return whole.hexdigest()
