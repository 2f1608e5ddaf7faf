"""The routes that store, describe and delete datasets."""

from typing import Annotated

from fastapi import APIRouter, Query, Request, Response

from spinflow import limits
from spinflow.schemas.datasets import ReadOptions
from spinflow.schemas.jobs import Dataset, DatasetEntry, Page
from spinflow.store.files import SUMMARY
from spinflow.store.refs import Ref

from . import intake, openapi, rendering
from .access import Owner
from .answers import JSON, Limit, Offset, file_response
from .service import in_thread, service_of

router = APIRouter(prefix="/datasets", tags=["datasets"], responses=openapi.PROBLEMS)


@router.post("", status_code=201, response_model=Dataset, openapi_extra=openapi.UPLOAD)
async def upload_dataset(
    request: Request, owner: Owner, options: Annotated[ReadOptions, Query()]
) -> Response:
    """Store a table, sent as the body or as the form's `file`. Its format is told from its content."""
    service = service_of(request)
    await in_thread(service.jobs.redis.ping)
    async with service.body(request, limits.MAX_UPLOAD_BYTES) as body:
        record = await service.in_helper(intake.store_upload, owner, body, options)

    def register() -> bytes:
        service.jobs.catalog.register(owner, record)
        return service.files.read(Ref(owner, "datasets", record.id), SUMMARY)

    return Response(await in_thread(register), 201, {"Location": f"/datasets/{record.id}"}, JSON)


@router.get("")
def list_datasets(
    request: Request, owner: Owner, limit: Limit = 50, offset: Offset = 0
) -> Page[DatasetEntry]:
    """Your datasets, newest first."""
    records, total = service_of(request).jobs.catalog.page(owner, "datasets", limit, offset)
    items = [DatasetEntry.model_validate_json(record, extra="ignore") for record in records]
    return Page[DatasetEntry](items=items, total=total, limit=limit, offset=offset)


@router.get("/{id}", response_model=Dataset)
def get_dataset(request: Request, id: str, owner: Owner) -> Response:
    """A dataset's columns, and how its file was read."""
    service, ref = service_of(request), Ref(owner, "datasets", id)
    service.jobs.catalog.get(ref)
    return Response(service.files.read(ref, SUMMARY), media_type=JSON)


@router.delete("/{id}", status_code=204)
def delete_dataset(request: Request, id: str, owner: Owner) -> None:
    """Delete a dataset. Jobs that were accepted with it still run on it."""
    service, ref = service_of(request), Ref(owner, "datasets", id)
    service.jobs.catalog.get(ref)
    service.jobs.catalog.delete(ref, service.files)


@router.get("/{id}/data", response_class=Response, responses=openapi.media("text/csv"))
async def download_dataset(request: Request, id: str, owner: Owner) -> Response:
    """A dataset's cells as CSV."""
    service, ref = service_of(request), Ref(owner, "datasets", id)
    await in_thread(service.jobs.catalog.get, ref)
    async with service.scratch() as folder:
        await service.in_helper(rendering.write_csv, ref, folder / "csv")
        # An open file outlives its folder.
        response = await in_thread(lambda: file_response((folder / "csv").open("rb"), "text/csv"))
    response.headers["Content-Disposition"] = f'attachment; filename="{id}.csv"'
    return response
