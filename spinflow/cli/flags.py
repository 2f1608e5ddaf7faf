"""Flags and their help, from the fields of a request."""

import os
from pathlib import Path
from typing import Any

import click
from pydantic.fields import FieldInfo

from spinflow.cli import values
from spinflow.client.shapes import Shape
from spinflow.schemas.data import DatasetData
from spinflow.schemas.datasets import ReadOptions
from spinflow.schemas.graphs import DatasetGraph

BARE = "true"  # the value of a flag that is given none


class Flag(click.Option):
    """One field of a request. `section` is its heading in the help."""

    def __init__(self, field: str, request: Shape, section: str) -> None:
        self.field, self.shape, self.section = field, request.field(field), section
        # A bare `--paired` is true, and a bare `--bootstrap` takes the defaults.
        self.may_be_bare = self.shape.is_settings or (
            bool in self.shape and float not in self.shape and len(self.shape.types) > 1
        )
        name, description = field.replace("_", "-"), _description(request.fields[field], self.shape)
        if set(self.shape.types) == {bool}:
            super().__init__([f"--{name}/--no-{name}", field], default=None, help=description)
            return
        bare: dict[str, Any] = {"is_flag": False, "flag_value": BARE} if self.may_be_bare else {}
        metavar = f"[{_metavar(self.shape)}]" if bare else _metavar(self.shape)
        super().__init__([f"--{name}", field], multiple=True, metavar=metavar, help=description, **bare)

    def value(self, given: Any) -> Any:
        """None when the flag was not given."""
        if self.is_flag:
            return given
        return values.parse_all(given, self.shape) if given else None


def flags(request: Shape, sections: tuple[str, ...], skip: set[str]) -> list[Flag]:
    """A flag for each field. The sections head those that all schemas share, then each schema's own."""
    made = []
    for name in (name for name in request.fields if name not in skip):
        owners = [place for place, schema in enumerate(request.schemas, 1) if name in Shape.of(schema).fields]
        made.append(Flag(name, request, sections[0 if len(owners) == len(request.schemas) else owners[0]]))
    return sorted(made, key=lambda flag: sections.index(flag.section))


def reading_flags() -> list[Flag]:
    return flags(Shape.of(ReadOptions), ("Reading FILE",), set())


def reclaim_file(offered: list[Flag], given: dict[str, Any]) -> str | None:
    """Take back the FILE that a bare flag took for its value, as in `--bootstrap survey.csv`."""
    for flag in (flag for flag in offered if flag.may_be_bare):
        for text in given[flag.field]:
            if text == "-" or os.path.lexists(text) or (Path(text).suffix and not {"=", "{"} & set(text)):
                given[flag.field] = tuple(BARE if each == text else each for each in given[flag.field])
                return str(text)
    return None


def chosen(offered: list[Flag], given: dict[str, Any]) -> dict[str, Any]:
    """The values of the flags that were given, by field."""
    found = {flag.field: flag.value(given[flag.field]) for flag in offered}
    return {field: value for field, value in found.items() if value is not None}


def _description(fields: list[FieldInfo], shape: Shape) -> str:
    texts = list(dict.fromkeys(field.description for field in fields if field.description))
    text = " For regression: ".join(texts) or (shape.is_settings and shape.schemas[0].__doc__) or ""
    default = fields[0].default
    if shape.is_settings:
        note = "default: " + ",".join(f"{name}={own[0].default}" for name, own in shape.fields.items())
    elif all(field.is_required() for field in fields):
        note = "required"
    elif isinstance(default, str | int | float) and all(field.default == default for field in fields):
        note = f"default: {('off', 'on')[default] if isinstance(default, bool) else default}"
    else:
        note = ""
    return (" ".join(text.replace("`", "").split()) + (note and f"  [{note}]")).strip()


def _metavar(shape: Shape) -> str:
    if DatasetGraph in shape:
        return "GRAPH"
    if DatasetData in shape:
        return "FILE"
    forms = [str(choice) for choice in shape.choices]
    if float in shape:
        forms.append("VALUE" if str in shape else "X")
    else:
        forms += ["N"] * (int in shape or shape.is_settings) + ["TEXT"] * (str in shape)
    if shape.items:
        forms.append(_metavar(shape.items) + ("" if shape.items.schemas else ",..."))
    if shape.values or shape.schemas:
        forms.append("NAME=VALUE,...")
    return "|".join(forms)
