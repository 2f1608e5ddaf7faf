"""The routes that make jobs, one for each kind."""

from collections.abc import Awaitable, Callable
from typing import Annotated

from fastapi import APIRouter, Header, Query, Request, Response

from spinflow import limits
from spinflow.errors import InputError, SpinflowError
from spinflow.schemas.datasets import ReadOptions
from spinflow.schemas.kinds import KINDS, Kind
from spinflow.store.keys import digest
from spinflow.store.problems import refusal
from spinflow.store.records import DatasetRecord, JobRecord
from spinflow.store.refs import Ref

from . import intake, openapi
from .access import Owner
from .answers import Prefer, job_response, wait_seconds
from .jobs import succeeded
from .service import Service, in_thread, service_of

IdempotencyKey = Annotated[
    str, Header(description="Any text. Sending the same request with it again returns the first one's job.")
]

router = APIRouter(tags=["make a job"], responses=openapi.PROBLEMS)


def _endpoint(kind: Kind) -> Callable[..., Awaitable[Response]]:
    async def submit(
        request: Request,
        owner: Owner,
        options: Annotated[ReadOptions, Query()],
        prefer: Prefer = "",
        idempotency_key: IdempotencyKey = "",
    ) -> Response:
        service, earlier_job = service_of(request), request.path_params.get("id")
        key = f"idempotency:{owner}:{digest(idempotency_key)}" if idempotency_key else None
        job = await in_thread(_admit, service, key)
        async with service.body(request, limits.MAX_JSON_BYTES) as body:
            submission = intake.Submission(owner, kind, body, options, earlier_job)
            if job:
                fingerprint: str | None = await service.in_helper(intake.identify, submission)
            else:
                new, datasets = await service.in_helper(intake.prepare, submission, key)
                job, fingerprint = await in_thread(_enqueue, service, new, datasets), new.fingerprint
        if job.fingerprint != fingerprint:
            raise refusal(
                422, "idempotency_key_reused", "This Idempotency-Key came before with another request."
            )
        seconds = wait_seconds(prefer)
        job = await service.changes.wait(job, seconds)
        response = await job_response(service, job, 200 if job.ended and seconds else 202)
        response.headers["Location"] = f"/jobs/{job.id}"
        return response

    return submit


def _admit(service: Service, key: str | None) -> JobRecord | None:
    """The job that already has this key. Otherwise refuse, before the upload, what could not be queued."""
    if key and (job := service.jobs.submitted_as(key)):
        return job
    service.jobs.check_room(service.settings.max_queued_jobs)
    return None


def _enqueue(service: Service, job: JobRecord, datasets: list[DatasetRecord]) -> JobRecord:
    """After an error of Redis the job may have been accepted all the same, so the janitor decides."""

    def discard() -> None:
        for ref in [job.ref, *(Ref(job.owner, "datasets", dataset.id) for dataset in datasets)]:
            service.files.remove(ref)

    try:
        for used in map(Ref.parse, job.uses):
            if used.collection == "jobs" and (kind := succeeded(service.jobs.get(used)).kind) != "fit":
                raise InputError(f"Job {used.id} is not a fit: its kind is {kind}.")
        accepted = service.jobs.submit(job, datasets, service.settings.max_queued_jobs)
    except SpinflowError:
        discard()
        raise
    if accepted.id != job.id:
        discard()
    return accepted


for _kind in KINDS.values():
    router.add_api_route(
        _kind.path,
        _endpoint(_kind),
        methods=["POST"],
        name=_kind.name,
        summary=_kind.summary,
        status_code=202,
        responses={
            202: {"model": _kind.job, "description": "The job is accepted. `Location` is its address."},
            200: {"model": _kind.job, "description": "The job ended within the time of `Prefer: wait`."},
        },
    )
