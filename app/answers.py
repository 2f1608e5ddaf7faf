"""Answers made of stored bytes, and the parameters that several routes share."""

import os
import re
from collections.abc import Iterator
from io import BytesIO
from typing import IO, Annotated

from fastapi import Header, Query, Response
from fastapi.responses import StreamingResponse

from spinflow.store.files import REQUEST, RESULT
from spinflow.store.records import JobRecord

from .bodies import CHUNK_BYTES
from .service import Service, in_thread

LONGEST_WAIT = 3600  # seconds
JSON = "application/json"

Prefer = Annotated[
    str, Header(description="`wait=N` holds the answer until the job has ended, for at most N seconds.")
]
Limit = Annotated[int, Query(ge=1, le=1000, description="The most items to return.")]
Offset = Annotated[int, Query(ge=0, le=10**9, description="How many of the newest to skip.")]


def wait_seconds(prefer: str) -> float:
    """RFC 7240 has a server ignore a preference that it cannot read."""
    wait = re.search(r'(?:^|,)\s*wait\s*=\s*"?([0-9]+(?:\.[0-9]+)?)', prefer, re.IGNORECASE)
    return min(float(wait[1]), LONGEST_WAIT) if wait else 0


async def job_response(service: Service, job: JobRecord, status: int = 200) -> Response:
    """The job, with its request and result spliced in as they were stored, unparsed."""

    def respond() -> Response:
        request = job.request.encode() if job.request else service.files.read(job.ref, REQUEST)
        result = service.files.open(job.ref, RESULT) if job.status == "succeeded" else BytesIO(b"null")
        opening = b"".join([job.summary_json()[:-1], b',"request":', request, b',"result":'])
        return file_response(result, JSON, status, opening, b"}")

    reads_files = job.request is None or job.status == "succeeded"
    return await in_thread(respond) if reads_files else respond()


def file_response(
    file: IO[bytes], media_type: str, status: int = 200, before: bytes = b"", after: bytes = b""
) -> Response:
    """Send a file and close it. A large one goes in pieces, and is never whole in memory. This blocks."""
    size = file.seek(0, os.SEEK_END)
    file.seek(0)

    def pieces() -> Iterator[bytes]:
        with file:
            yield before
            yield from iter(lambda: file.read(CHUNK_BYTES), b"")
            yield after

    if size <= CHUNK_BYTES:
        return Response(b"".join(pieces()), status, media_type=media_type)
    headers = {"Content-Length": str(len(before) + size + len(after))}
    return StreamingResponse(pieces(), status, headers, media_type)
