"""A view as one HTML page that needs no script and no other file."""

import re
from functools import cache
from importlib.metadata import version
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from spinflow.reports.canvas import picture
from spinflow.reports.parts import Chart, Listing, View, head, length
from spinflow.reports.wording import shown
from spinflow.schemas.base import Result

MOST_ROWS = 1000  # of a table in a report; its CSV has them all
MOST_COLUMNS = 30
LONGEST_SETTING = 300  # characters; a setting may be a whole graph
NOTEBOOK_ROWS = 10


def page(result: Result, view: View, formats: list[str]) -> str:
    return (
        _templates()
        .get_template("report.html")
        .render(
            view=view,
            warnings=result.warnings,
            settings=_settings(result),
            formats=formats,
            version=version("spinflow"),
            most_rows=MOST_ROWS,
        )
    )


def fragment(result: Result, view: View) -> str:
    """The main figure and the top of the main table, with no style that could reach the host page."""
    return (
        _templates()
        .get_template("notebook.html")
        .render(view=view, warnings=result.warnings, most_rows=NOTEBOOK_ROWS)
    )


def _settings(result: Result) -> dict[str, str]:
    settings = result.model_dump(mode="json", include={"settings"}, exclude_none=True).get("settings", {})
    texts = {name: _setting(value) for name, value in settings.items() if value != []}
    return {
        name: text[:LONGEST_SETTING] + "…" * (len(text) > LONGEST_SETTING) for name, text in texts.items()
    }


def _setting(value: Any) -> str:
    if isinstance(value, dict):
        return f"({', '.join(f'{name} {_setting(each)}' for name, each in value.items())})"
    if isinstance(value, list):
        return ", ".join(map(_setting, value[:LONGEST_SETTING]))
    return shown(value if isinstance(value, bool) else str(value))


def _svg(chart: Chart) -> Markup:
    """matplotlib escapes the text. Its prologue and style sheet belong to a file of its own."""
    svg = picture(chart.figure(), "svg").decode()
    return Markup(re.sub("<style.*?</style>", "", svg[svg.index("<svg") :], count=1))


def _grid(listing: Listing, most_rows: int) -> dict[str, Any]:
    names = [name for name in listing.sheet if name not in listing.hidden]
    sheet = head({name: listing.sheet[name] for name in names[:MOST_COLUMNS]}, most_rows)
    is_text = [any(isinstance(cell, str | bool) for cell in cells) for cells in sheet.values()]
    return {
        "header": list(zip(sheet, is_text, strict=True)),
        "rows": [zip(row, is_text, strict=True) for row in zip(*sheet.values(), strict=True)],
        "n_rows": length(listing.sheet),
        "n_columns": len(names),
    }


@cache
def _templates() -> Environment:
    templates = Environment(
        loader=PackageLoader("spinflow.reports"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters |= {"shown": shown, "svg": _svg, "grid": _grid}
    templates.tests["chart"] = lambda part: isinstance(part, Chart)
    return templates
