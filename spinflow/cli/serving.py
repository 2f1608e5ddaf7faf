"""The commands that run a service."""

import os
import subprocess
import sys
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

if TYPE_CHECKING:
    from spinflow.settings import Settings

_data_dir = click.option(
    "--data-dir",
    type=click.Path(path_type=Path),
    help="Where datasets and results are kept.  [default: .spinflow]",
)
_threads = click.option("--threads", type=int, help="Threads for each job.  [default: one a CPU]")


@click.command()
@click.option("--host", help="The address to listen on. Any but loopback needs keys.  [default: 127.0.0.1]")
@click.option("--port", type=int, help="0 picks a free one.  [default: 8000]")
@_data_dir
@click.option("--workers", type=int, help="How many workers to start.  [default: 2]")
@_threads
@click.option("--demo", is_flag=True, help="Fit the bundled example once the service is ready, and go on.")
def serve(demo: bool, **options: Any) -> None:
    """Run the API, workers and a private Redis, until Ctrl-C.

    Every setting is also a variable, such as SPINFLOW_PORT.
    """
    from spinflow.serve import serve
    from spinflow.settings import Settings

    settings = Settings.load(**options)
    if demo and not settings.workers:
        raise click.UsageError("--demo needs a worker.")
    with ExitStack() as stack:
        serve(settings, partial(_start_demo, settings, stack) if demo else None)


def _start_demo(settings: "Settings", stack: ExitStack, url: str) -> None:
    """In a process of its own, because the service goes on to fork. Its job waits for a worker."""
    from spinflow.store.keys import owners

    url = url.replace("//0.0.0.0:", "//127.0.0.1:").replace("//[::]:", "//[::1]:")
    click.echo("Fitting an example once the solvers are loaded.")
    process = subprocess.Popen(
        [sys.executable, "-P", "-m", "spinflow.cli", "demo", "--quiet", "--url", url],
        env=os.environ | {"SPINFLOW_API_KEY": next(iter(owners(settings)), "")},
        process_group=0,  # so that Ctrl-C reaches only the service
    )
    stack.callback(process.wait)
    stack.callback(process.kill)


@click.command()
@_data_dir
@_threads
def worker(**options: Any) -> None:
    """Run one more worker for a service.

    It needs the service's data directory and, unless that holds the private Redis, SPINFLOW_REDIS_URL.
    """
    from spinflow.settings import Settings
    from spinflow.worker.main import work  # type: ignore[import-not-found]

    work(Settings.load(**options))


COMMANDS = [serve, worker]
