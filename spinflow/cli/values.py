"""The text of a flag as the value of a request's field. What the text means follows from the field's shape.

--exclude id,group                 a list; the flag may also be repeated
--binarize age=40,score=median     a dict, or an object
--graph grid:rows=8,weight=0.5     a graph spec; any other text names a file
--graph a.csv:layout=edges         a file, with its layout or how to read it
--weights '{"column": "w"}'        JSON, for anything
"""

import json
import math
import re
from contextlib import suppress
from pathlib import Path
from typing import Any

from spinflow.client.shapes import Shape
from spinflow.errors import InputError, cannot_open
from spinflow.schemas.data import DatasetData
from spinflow.schemas.datasets import ReadOptions
from spinflow.schemas.graphs import DatasetGraph

_PART = re.compile(r"(?:\[[^\]]*\]|\{[^}]*\}|[^,])+")  # up to a comma outside brackets


def parse_all(texts: tuple[str, ...], shape: Shape) -> Any:
    """The value of a flag that may be repeated. Lists and dicts are joined; otherwise the last wins."""
    values = [parse(text, shape) for text in texts]
    if all(isinstance(value, list) for value in values):
        return [item for value in values for item in value]
    if shape.values and all(isinstance(value, dict) for value in values):
        return {name: item for value in values for name, item in value.items()}
    if (shape.items or shape.values) and len(values) > 1:
        raise InputError(f"Give values for all columns or by column, not {' and '.join(texts)}.")
    return values[-1]


def parse(text: str, shape: Shape) -> Any:
    has_parts = bool(shape.items or shape.values or shape.schemas)
    if has_parts and re.match(r'\s*(\{|\[\s*["\[\]{\d-])', text):
        value = _json(text)
        return [value] if shape.items.schemas and isinstance(value, dict) else value
    if DatasetGraph in shape and not (shape.values and "=" in text and ":" not in text):
        return _graph(text, shape)
    if DatasetData in shape:
        return _pairs(text, shape) if text.startswith("dataset=") else Path(text)
    if shape.items.schemas:
        several = "=" not in text and DatasetGraph not in shape.items
        return [parse(part, shape.items) for part in (_PART.findall(text) if several else [text])]
    if "=" in text and (shape.values or shape.schemas):
        return _pairs(text, shape)
    if shape.items:
        return [parse(part.strip(), shape.items) for part in _PART.findall(text)]
    return _scalar(text, shape)


def spec(text: str) -> dict[str, Any]:
    """A whole request, from JSON or from the name of a file that holds it."""
    try:
        request = _json(text if text.lstrip().startswith(("{", "[")) else Path(text).read_bytes())
    except OSError as error:
        raise cannot_open(text, error) from None
    if not isinstance(request, dict):
        raise InputError("--spec must be a JSON object.")
    return request


def _json(text: str | bytes) -> Any:
    try:
        return json.loads(text)
    except ValueError as error:
        raise InputError(f"{text[:60]!r} is not JSON: {error}.") from None


def _graph(text: str, shape: Shape) -> Any:
    kind, _, fields = text.partition(":")
    if kind in shape.field("kind").choices:
        return {"kind": kind} | _pairs(fields, shape)
    if "=" in fields and not Path(text).exists():
        return {"kind": "dataset", "dataset": Path(kind)} | _pairs(
            fields, Shape.of(DatasetGraph, ReadOptions)
        )
    return Path(text)


def _pairs(text: str, shape: Shape) -> dict[str, Any]:
    """A part with no `=` goes on with the value before it, as in `sizes=16,24,within=0.4`."""
    texts: dict[str, str] = {}
    name = None
    for part in _PART.findall(text):
        if "=" in part:
            name, _, texts[name] = part.strip().partition("=")
        elif name:
            texts[name] += f",{part}"
        else:
            raise InputError(f"Write {text!r} as name=value pairs.")
    return {name: parse(value, shape.field(name) or shape.values) for name, value in texts.items()}


def _scalar(text: str, shape: Shape) -> Any:
    """A number where the field takes one. Otherwise the text, which the schema converts or refuses."""
    if text == r"\t":
        return "\t"  # a delimiter that is hard to type
    if (bool in shape or shape.is_settings) and text in ("true", "false"):
        return text == "true"
    takes_number = int in shape or float in shape or shape.is_settings or int in map(type, shape.choices)
    for number in (int, float) if takes_number else ():
        with suppress(ValueError, OverflowError):
            if math.isfinite(number(text)) and "_" not in text:
                return number(text)
    return "infinity" if text == "inf" and "infinity" in shape.choices else text
