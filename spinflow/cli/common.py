"""The options that commands share, and what they do."""

import os
import sys
import time
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from spinflow.errors import InputError, listing
from spinflow.progress import Progress

if TYPE_CHECKING:
    from spinflow.client.blocking import Client
    from spinflow.client.results import Presented

LINE_SECONDS = 5  # between lines of progress where standard error is not a terminal
RETRIES = 4  # fewer than the SDK's, because somebody is waiting to hear that the address is wrong

JSON = click.Option(["--json", "as_json"], is_flag=True, help="Print JSON, not a summary.")
OUTPUT = [
    JSON,
    click.Option(
        ["--output", "-o"],
        type=click.Path(path_type=Path),
        metavar="FILE",
        multiple=True,
        help="Also write a report (.html), the result (.json), a table (.csv, nodes.csv, adjacency.csv), "
        "the graph (.graphml) or a figure (.svg, .png, .pdf). May be repeated.",
    ),
]
SERVICE = [
    click.Option(
        ["--url"],
        envvar="SPINFLOW_URL",
        metavar="URL",
        help="The service to use; also SPINFLOW_URL. Its key is read from SPINFLOW_API_KEY.",
    )
]
QUIET = click.Option(["--quiet", "-q"], is_flag=True, help="Show no progress.")
WAITING = [
    click.Option(["--timeout"], type=float, metavar="SECONDS", help="Give up after this long."),
    QUIET,
]


def client(url: str | None) -> "Client":
    """A client that is closed when the command ends."""
    from spinflow.client.blocking import Client

    return click.get_current_context().with_resource(Client(url, retries=RETRIES))


def source(name: str) -> Path | bytes:
    return sys.stdin.buffer.read() if name == "-" else Path(name)


def progress(quiet: bool) -> bool | Progress:
    """The SDK's bar on a terminal, and elsewhere a line now and then."""
    if quiet or sys.stderr.isatty():
        return not quiet
    last = 0.0

    def write(share: float) -> None:
        nonlocal last
        last = last or time.monotonic()  # the job begins here, after any compiling
        if time.monotonic() - last >= LINE_SECONDS:
            click.echo(f"{share:.0%} done", err=True)
            last = time.monotonic()

    return write


def check_outputs(paths: Iterable[Path], inputs: Any = None) -> None:
    """Refuse, before the work, a file that could not be written after it or that is one of the inputs."""
    from spinflow.reports import EXTENSIONS

    for path in paths:
        if path.suffix.lower().removeprefix(".") not in EXTENSIONS:
            raise InputError(f"Cannot tell a format from {str(path)!r}. End it with {listing(EXTENSIONS)}.")
        if path.is_dir() or not os.access(path if path.exists() else path.parent, os.W_OK):
            raise InputError(f"Cannot write {str(path)!r}: check that its folder exists and is yours.")
        if path.exists() and _names(inputs, path):
            raise InputError(f"{str(path)!r} is an input, and would be overwritten.")


def _names(value: Any, file: Path) -> bool:
    """Whether an option's value is this file, or holds it at any depth."""
    if isinstance(value, dict | list):
        return any(_names(part, file) for part in (value.values() if isinstance(value, dict) else value))
    with suppress(OSError, ValueError):
        return isinstance(value, Path | str) and file.samefile(value)
    return False


def deliver(result: "Presented", as_json: bool, paths: Iterable[Path]) -> None:
    """Print a result and write its files. One that cannot be written does not cost the others."""
    failures = []
    for path in paths:
        try:
            result.save(path)
        except (InputError, OSError) as error:
            failures.append(error)
    click.echo(result.to_json() if as_json else str(result))
    if as_json:
        for notice in result.warnings:
            click.echo(f"Warning: {notice.message}", err=True)
    if failures:
        raise failures[0]
