"""What the OpenAPI document cannot learn from the routes, which leave bodies to the helpers."""

import operator
from functools import reduce
from typing import Annotated, Any

from fastapi import FastAPI
from pydantic import Field
from pydantic_core import to_json

from spinflow.schemas.datasets import ReadOptions
from spinflow.schemas.jobs import JobSummary, Problem
from spinflow.schemas.kinds import KINDS, Kind

from .errors import MEDIA_TYPE

Json = dict[Any, Any]


def _reference(schema: type) -> Json:
    return {"$ref": f"#/components/schemas/{schema.__name__}"}


_FILE = {"type": "string", "format": "binary"}
_SPEC = {"type": "string", "description": "The request as JSON, without `data`.", "default": "{}"}
_PROBLEM = {MEDIA_TYPE: {"schema": _reference(Problem)}}
_ANY_JOB: Any = reduce(operator.or_, (kind.job for kind in KINDS.values()))


def _form(**parts: Json) -> Json:
    schema = {"type": "object", "properties": parts, "required": ["file"], "additionalProperties": False}
    return {"multipart/form-data": {"schema": schema}}


def media(media_type: str) -> Json:
    return {200: {"content": {media_type: {"schema": {"type": "string"}}}}}


PROBLEMS: Json = {
    "4XX": {"description": "The call is refused; `detail` says why.", "content": _PROBLEM},
    "5XX": {"description": "Redis is away (503), or the disk is full (507).", "content": _PROBLEM},
}
JOB: Json = {200: {"model": Annotated[_ANY_JOB, Field(discriminator="kind")], "description": "The job."}}
_SUMMARY = {"contentMediaType": "application/json", "contentSchema": _reference(JobSummary)}
_EVENT = {"type": "object", "properties": {"data": {"type": "string", **_SUMMARY}}, "required": ["data"]}
EVENTS: Json = {200: {"content": {"text/event-stream": {"itemSchema": _EVENT}}}}
UPLOAD: Json = {
    "requestBody": {
        "required": True,
        "content": {**_form(file=_FILE), "application/octet-stream": {"schema": _FILE}},
    }
}


def document(app: FastAPI) -> bytes:
    spec = app.openapi()
    for kind in KINDS.values():
        _describe(kind, spec["paths"][kind.path]["post"], spec["components"]["schemas"])
    return to_json(spec)


def _describe(kind: Kind, operation: Json, schemas: Json) -> None:
    """A kind's body is the `request` of its jobs, whose schema is already in the document."""
    request = schemas[kind.job.__name__]["properties"]["request"]
    examples = [
        example for each in kind.request_classes for example in each.model_json_schema().get("examples", [])
    ]
    if "{id}" in kind.path:
        operation["parameters"].append(
            {"name": "id", "in": "path", "required": True, "schema": {"type": "string"}}
        )
        request = _without_job(schemas[kind.request.__name__])
        examples = [_omit(example, "job") for example in examples]
    named = {f"example {number}": {"value": example} for number, example in enumerate(examples, 1)}
    content = {"application/json": {"schema": request, "examples": named}}
    if kind.takes_data:
        content |= _form(file=_FILE, spec=_SPEC)
    else:
        operation["parameters"] = [
            each for each in operation["parameters"] if each["name"] not in ReadOptions.model_fields
        ]
    operation["requestBody"] = {"required": True, "content": content}


def _without_job(schema: Json) -> Json:
    required = [name for name in schema.get("required", []) if name != "job"]
    return _omit(schema, "examples") | {
        "properties": _omit(schema["properties"], "job"),
        "required": required,
    }


def _omit(fields: Json, name: str) -> Json:
    return {key: value for key, value in fields.items() if key != name}
