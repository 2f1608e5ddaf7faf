"""The routes that follow, stop and present jobs."""

import math
from collections.abc import AsyncIterator
from contextlib import aclosing, suppress
from typing import Annotated

from fastapi import APIRouter, Query, Request, Response
from fastapi.responses import HTMLResponse, StreamingResponse

from spinflow.errors import NotFoundError
from spinflow.schemas.jobs import JobSummary, Page
from spinflow.store.problems import refusal
from spinflow.store.records import JobRecord
from spinflow.store.refs import Ref

from . import openapi, rendering
from .access import Owner
from .answers import Limit, Offset, Prefer, job_response, wait_seconds
from .service import in_thread, service_of

router = APIRouter(prefix="/jobs", tags=["jobs"], responses=openapi.PROBLEMS)


def succeeded(job: JobRecord) -> JobRecord:
    if job.status != "succeeded":
        raise refusal(409, "no_result", f"Job {job.id} has no result: its status is {job.status}.")
    return job


@router.get("/{id}", responses=openapi.JOB)
async def get_job(request: Request, id: str, owner: Owner, prefer: Prefer = "") -> Response:
    """A job, with its result once it has succeeded."""
    service = service_of(request)
    job = await service.changes.read(Ref(owner, "jobs", id))
    return await job_response(service, await service.changes.wait(job, wait_seconds(prefer)))


@router.get("")
def list_jobs(request: Request, owner: Owner, limit: Limit = 50, offset: Offset = 0) -> Page[JobSummary]:
    """Your jobs, newest first."""
    records, total = service_of(request).jobs.catalog.page(owner, "jobs", limit, offset)
    items = [JobSummary.model_validate_json(record, extra="ignore") for record in records]
    return Page[JobSummary](items=items, total=total, limit=limit, offset=offset)


@router.post("/{id}/cancel", responses=openapi.JOB)
async def cancel_job(request: Request, id: str, owner: Owner) -> Response:
    """Stop a job. One that has ended stays as it is."""
    service = service_of(request)
    return await job_response(service, await in_thread(service.jobs.cancel, Ref(owner, "jobs", id)))


@router.delete("/{id}", status_code=204)
def delete_job(request: Request, id: str, owner: Owner) -> None:
    """Stop a job, and delete it with its result. Its datasets stay."""
    service = service_of(request)
    service.jobs.delete(Ref(owner, "jobs", id), service.files)


@router.get("/{id}/events", response_class=StreamingResponse, responses=openapi.EVENTS)
async def follow_job(request: Request, id: str, owner: Owner) -> Response:
    """Server-sent events. Each is the job without its request and result; the last is the ended job."""
    changes = service_of(request).changes
    first = await changes.read(Ref(owner, "jobs", id))

    async def events() -> AsyncIterator[bytes]:
        with suppress(NotFoundError):
            async with aclosing(changes.follow(first, math.inf)) as states:
                async for job in states:
                    yield b"data: " + job.summary_json() + b"\n\n"

    headers = {"Cache-Control": "no-cache", "X-Accel-Buffering": "no"}
    return StreamingResponse(events(), headers=headers, media_type="text/event-stream")


@router.get("/{id}/report", response_class=HTMLResponse)
async def get_report(request: Request, id: str, owner: Owner) -> Response:
    """The result as one self-contained page."""
    service = service_of(request)
    job = succeeded(await service.changes.read(Ref(owner, "jobs", id)))
    content, *_ = await service.in_helper(rendering.export, job.ref, job.kind, "report.html")
    return HTMLResponse(content)


@router.get("/{id}/export", response_class=Response, responses=openapi.media("*/*"))
async def export_job(
    request: Request, id: str, owner: Owner, format: Annotated[str, Query(max_length=40)]
) -> Response:
    """The result as a table, a graph file or a picture."""
    service = service_of(request)
    job = succeeded(await service.changes.read(Ref(owner, "jobs", id)))
    content, media_type, name = await service.in_helper(rendering.export, job.ref, job.kind, format)
    return Response(content, 200, {"Content-Disposition": f'attachment; filename="{name}"'}, media_type)
