"""From a call's arguments to a request, with the tables and earlier results that it brings along."""

import math
from collections.abc import Mapping
from contextlib import suppress
from difflib import get_close_matches
from numbers import Integral
from pathlib import Path
from types import GeneratorType
from typing import Any

import numpy as np
from pydantic import BaseModel

from spinflow.client import inputs
from spinflow.client.results import Presented, RegressionFit, Simulation, load
from spinflow.client.shapes import Shape, json_name
from spinflow.errors import InputError, listing
from spinflow.schemas.base import Request
from spinflow.schemas.data import DatasetData
from spinflow.schemas.graphs import DatasetGraph
from spinflow.schemas.jobs import DatasetEntry, JobSummary
from spinflow.schemas.kinds import KINDS
from spinflow.tables import Table

PENDING = "pending"  # stands for an id until the thing is stored
DATA_FORMS = ({"dataset"}, {"simulate"}, {"rows"}, {"rows", "columns"})

Holder = dict[str, Any]


class Draft:
    """A checked request whose ids are still to be filled in.

    Whoever runs it stores each of `tables` and sets its holder's `dataset`, and likewise each of `results`
    and its holder's `job`.
    """

    def __init__(self, kind: str, options: Mapping[str, Any]) -> None:
        if kind not in KINDS:
            raise InputError(f"There is no kind of job {kind!r}. The kinds are {listing(KINDS)}.")
        self.kind = KINDS[kind]
        self.tables: list[tuple[Holder, Table]] = []
        self.results: list[tuple[Holder, Presented]] = []
        shape = Shape.of(self.kind.request)
        given = {json_name(name): value for name, value in options.items() if value is not None}
        self._reading = _take_reading(given) if self.kind.takes_data else {}
        if unknown := [name for name in given if name not in shape.fields]:
            hints = [f" Did you mean `{name}`?" for name in get_close_matches(unknown[0], shape.fields, n=1)]
            raise InputError(f"{kind} has no option `{unknown[0]}`.{''.join(hints)}")
        data_first = sorted(given.items(), key=lambda option: option[0] != "data")  # graphs need its columns
        self.fields = self._object(dict(data_first), shape)
        _require_models_own(self.fields, shape)
        self.request()

    @property
    def table(self) -> Table | None:
        """The one that is the request's `data`."""
        return next((table for holder, table in self.tables if holder is self.fields.get("data")), None)

    def request(self) -> Request:
        return inputs.validate(self.kind.requests, self.fields)

    def _object(self, given: Mapping[str, Any], shape: Shape) -> Holder:
        fields = {json_name(name): self._value(value, shape.field(name)) for name, value in given.items()}
        earlier = self._refer_to_job(fields) if fields.get("job") is not None else None
        if fields.get("dataset") is not None:
            self._refer_to_dataset(fields, {})
        if "model" in shape.fields and "model" not in fields:
            # What only a regression has, such as its coefficients, tells the schemas apart.
            hints = {"coefficients"} if isinstance(earlier, RegressionFit) else set()
            if model := _likeliest(shape, fields.keys() | hints).model_fields.get("model"):
                fields["model"] = model.default
        return fields

    def _value(self, value: Any, shape: Shape) -> Any:
        if value is None:
            return None
        if isinstance(value, BaseModel) and type(value) in shape:
            return value.model_dump()
        if DatasetData in shape:
            return self._data(value, shape)
        if shape.values and (isinstance(value, Mapping) or (hasattr(value, "iloc") and value.ndim == 1)):
            value = {str(name): item for name, item in value.items()}  # columns may be named by numbers
        if DatasetGraph in shape:
            return self._graph(value, shape)
        value = _plain(value, shape)
        if isinstance(value, Mapping) and shape.schemas:
            return self._object(value, shape)
        if shape.items and isinstance(value, list | tuple):
            return [self._value(item, shape.items) for item in value]
        if (
            shape.items
            and not shape.takes_scalar
            and (shape.items.schemas or isinstance(value, str | int | float))
        ):
            return [self._value(value, shape.items)]  # exclude="group"
        return _spelt_out(value, shape)

    def _data(self, data: Any, shape: Shape) -> Holder:
        if isinstance(data, Mapping) and set(data) in DATA_FORMS:
            if "dataset" in data:
                return self._refer_to_dataset(dict(data), self._reading)
            inputs.refuse_reading(self._reading)
            return dict(data) if "rows" in data else self._object(data, shape)
        return self._refer_to_dataset({"dataset": _source(data)}, self._reading)

    def _graph(self, graph: Any, shape: Shape) -> Any:
        if isinstance(graph, Mapping):
            if graph.get("kind") != "dataset" or "dataset" not in graph:
                return graph
            holder = dict(graph)
            return self._refer_to_dataset(holder, _take_reading(holder))
        if isinstance(graph, str) and graph in shape.field("kind").choices:
            return {"kind": graph}
        if inputs.is_path(graph) and Path(graph).suffix.lower() == ".json":
            with suppress(InputError):  # then it is a table
                graph = load(graph)
        if isinstance(graph, Simulation) and graph.coefficients is not None and shape.values:
            return graph.coefficients  # the truth of a regression
        if isinstance(graph, list) and all(isinstance(edge, tuple) and len(edge) in (2, 3) for edge in graph):
            edges = [
                dict(zip(("source", "target", "weight"), map(_item, edge), strict=False)) for edge in graph
            ]
            return {"kind": "edges", "edges": edges}
        graph = graph.to_networkx() if isinstance(graph, Presented) else graph
        if inputs.is_networkx(graph):
            table = inputs.adjacency_table(graph, self.tables[0][1].names if self.tables else None)
            return self._refer_to_dataset({"kind": "dataset", "dataset": table, "layout": "adjacency"}, {})
        return self._refer_to_dataset({"kind": "dataset", "dataset": _source(graph)}, {})

    def _refer_to_dataset(self, holder: Holder, reading: Mapping[str, Any]) -> Holder:
        """Leave an id in the holder's `dataset`, which may be anything that holds a table."""
        source = holder["dataset"]
        if isinstance(source, Simulation):
            source = source.dataset if source.job_id and source._table is None else source.table
        if isinstance(source, DatasetEntry) or (isinstance(source, str) and not inputs.is_path(source)):
            inputs.refuse_reading(reading)
            holder["dataset"] = source.id if isinstance(source, DatasetEntry) else source
        else:
            self.tables.append((holder, inputs.read(source, **reading)))
            holder["dataset"] = PENDING
        return holder

    def _refer_to_job(self, holder: Holder) -> Presented | None:
        """Leave an id in the holder's `job`. Return the result that stood there, or in the file named."""
        job = holder["job"]
        if isinstance(job, JobSummary):
            holder["job"] = job.id
        elif isinstance(job, Presented) or inputs.is_path(job):
            result: Presented = job if isinstance(job, Presented) else load(job)
            self.results.append((holder, result))
            holder["job"] = PENDING
            return result
        return None


def _source(given: Any) -> Any:
    """Bare text is a path. An id is given as `{"dataset": id}`."""
    return Path(given) if isinstance(given, str) else given


def _item(value: Any) -> Any:
    return value.item() if isinstance(value, np.generic) else value


def _plain(value: Any, shape: Shape) -> Any:
    """Python's own number for NumPy's, and a list for whatever only lists things. An array may be a graph."""
    listed = isinstance(value, range | GeneratorType) or (
        getattr(value, "ndim", 0) == 1 and not shape.items.schemas
    )
    return list(value) if shape.items and listed else _item(value)


def _spelt_out(value: Any, shape: Shape) -> Any:
    """The JSON for Python's short forms."""
    if isinstance(value, bool):
        return ({} if value else None) if shape.is_settings else value  # bootstrap=True
    if isinstance(value, Integral) and shape.is_settings:
        return {next(iter(shape.fields)): value}  # bootstrap=1000
    if isinstance(value, Integral) and set(shape.types) == {str}:
        return str(value)  # a frame's column named by a number
    return "infinity" if isinstance(value, float) and value == math.inf and shape.choices else value


def _likeliest(shape: Shape, names: set[str]) -> type[BaseModel]:
    """The schema that has the most of these fields or, in a tie, that requires the most."""

    def matches(schema: type[BaseModel]) -> tuple[int, int]:
        matched = [field for name, field in schema.model_fields.items() if json_name(name) in names]
        return len(matched), sum(field.is_required() for field in matched)

    return max(shape.schemas, key=matches)


def _require_models_own(fields: Holder, shape: Shape) -> None:
    for own in map(Shape.of, shape.schemas):
        foreign = [name for name in fields if name not in own.fields]
        if foreign and fields.get("model") in own.field("model").choices:
            raise InputError(f"`{foreign[0]}` is not an option of the {fields['model']} model.")


def _take_reading(options: dict[str, Any]) -> dict[str, Any]:
    return {name: options.pop(name) for name in inputs.READ_OPTIONS if name in options}
