"""Turning bodies into stored datasets and checked requests. All of this runs in a helper process."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ValidationError
from pydantic_core import from_json

from spinflow import limits, tables
from spinflow.errors import InputError
from spinflow.schemas.base import Request
from spinflow.schemas.data import DataRequest, DatasetData, RowsData
from spinflow.schemas.datasets import ReadOptions
from spinflow.schemas.jobs import Problem
from spinflow.schemas.kinds import KINDS, Kind
from spinflow.settings import Settings
from spinflow.store import datasets
from spinflow.store.catalog import Catalog, connect
from spinflow.store.files import REQUEST, Files
from spinflow.store.problems import ProblemError, refusal
from spinflow.store.records import DatasetRecord, JobRecord
from spinflow.store.refs import Collection, Ref
from spinflow.tasks.data import check

from .bodies import Body, fingerprint

SHORT_REQUEST = 2000  # characters; a longer request is a file rather than a part of the job's record

_REFERENCES: dict[str, Collection] = {"dataset": "datasets", "job": "jobs"}  # by the name of the field


def store_upload(settings: Settings, owner: str, body: Body, options: ReadOptions) -> DatasetRecord:
    table = tables.read(body.parts("file")["file"] if body.is_form else body.path, options)
    files, ref = Files(settings), Ref.new(owner, "datasets")
    with _writing(settings, files, [ref]):
        return datasets.save(files, ref, table)


class Submission:
    """What was posted to make a job. `job` is the id in the address, for the kinds that have one."""

    def __init__(self, owner: str, kind: Kind, body: Body, options: ReadOptions, job: str | None) -> None:
        self.owner, self.kind, self.body, self.options, self.job = owner, kind.name, body, options, job

    def parts(self) -> dict[str, Path]:
        if self.body.is_form and not KINDS[self.kind].takes_data:
            raise refusal(415, "unsupported_media_type", "This call takes JSON, and no file.")
        if not self.body.is_form and self.options.model_dump(exclude_none=True):
            raise InputError("Reading options apply to a file, and this request has none.")
        return self.body.parts("file", "spec") if self.body.is_form else {"spec": self.body.path}

    def fingerprint(self, parts: dict[str, Path]) -> str:
        return fingerprint(f"{self.kind} {self.job} {self.options.model_dump_json()}", parts)


def identify(_settings: Settings, submission: Submission) -> str:
    return submission.fingerprint(submission.parts())


def prepare(
    settings: Settings, submission: Submission, key: str | None
) -> tuple[JobRecord, list[DatasetRecord]]:
    """Check a submission, and write the files of the job and of the datasets that came with it."""
    files, owner, parts = Files(settings), submission.owner, submission.parts()
    upload = Ref.new(owner, "datasets") if "file" in parts else None
    request = _validate(submission, parts.get("spec"), upload)
    brought = {upload: tables.read(parts["file"], submission.options)} if upload else {}
    uses = _gather(request, owner, brought)
    brought = {ref: table.summarized_as(tables.summarize(table)) for ref, table in brought.items()}
    if isinstance(request, DataRequest) and isinstance(request.data, DatasetData):
        source = Ref(owner, "datasets", request.data.dataset)
        table = brought.get(source)
        check(request, tables.summarize(table) if table else datasets.describe(files, source))
    ref, text = Ref.new(owner, "jobs"), request.model_dump_json(exclude_unset=True)
    is_long = len(text) > SHORT_REQUEST
    with _writing(settings, files, [*brought, *([ref] if is_long else [])]):
        records = [datasets.save(files, each, table) for each, table in brought.items()]
        if is_long:
            files.write(ref, REQUEST, text.encode())
    job = JobRecord(
        id=ref.id,
        owner=owner,
        kind=submission.kind,
        created_at=datetime.now(UTC),
        request=None if is_long else text,
        uses=sorted(map(str, uses)),
        idempotency_key=key,
        fingerprint=submission.fingerprint(parts) if key else None,
    )
    return job, records


def _validate(submission: Submission, spec: Path | None, upload: Ref | None) -> Request:
    sent = _read_object(spec) if spec else {}
    if upload:
        if "data" in sent:
            raise InputError("The form's `file` is the data, so leave `data` out of `spec`.")
        sent["data"] = {"dataset": upload.id}
    if submission.job and sent.setdefault("job", submission.job) != submission.job:
        raise InputError("The request's `job` is not the one in the address; leave it out.")
    try:
        request = KINDS[submission.kind].requests.validate_python(sent)
    except ValidationError as invalid:
        errors = invalid.errors(include_url=False, include_context=False, include_input=False)
        raise ProblemError(Problem.invalid(errors, sent)) from None
    request.model_fields_set.update({"model"} & type(request).model_fields.keys())  # echo it even by default
    return request


def _read_object(path: Path) -> dict[str, Any]:
    limits.require(path.stat().st_size, limits.MAX_JSON_BYTES, "bytes of JSON")
    try:
        sent = from_json(path.read_bytes())
    except ValueError as error:
        detail = f"The request is not JSON: {error}. Send a file as a form, as in `-F file=@data.csv`."
        raise refusal(400, "bad_json", detail) from None
    if not isinstance(sent, dict):
        raise InputError("The request must be a JSON object.")
    return sent


def _gather(request: Request, owner: str, brought: dict[Ref, tables.Table]) -> set[Ref]:
    """Replace inline rows by new datasets, which join `brought`. Return all that the request refers to."""
    uses: set[Ref] = set()

    def visit(value: Any) -> Any:
        if isinstance(value, RowsData):
            ref = Ref.new(owner, "datasets")
            brought[ref], value = tables.from_rows(value.rows, value.columns), DatasetData(dataset=ref.id)
        if isinstance(value, BaseModel):
            for name in value.model_fields_set:
                field = value.__dict__[name] = visit(value.__dict__[name])
                if name in _REFERENCES and isinstance(field, str):
                    uses.add(Ref(owner, _REFERENCES[name], field))
        elif isinstance(value, list):
            return [visit(item) for item in value]
        elif isinstance(value, dict):
            return {name: visit(item) for name, item in value.items()}
        return value

    visit(request)
    return uses


@contextmanager
def _writing(settings: Settings, files: Files, refs: list[Ref]) -> Iterator[None]:
    """What a failure leaves of these folders goes at once, and what a dead process leaves goes later."""
    with connect(settings) as redis:
        Catalog(redis).expect(refs)
    try:
        yield
    except Exception:
        for ref in refs:
            files.remove(ref)
        raise
