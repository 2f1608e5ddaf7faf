"""One command for each kind of job. Their flags come from the request schemas, when first needed."""

from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from spinflow.cli import common
from spinflow.errors import InputError

if TYPE_CHECKING:
    from spinflow.cli.flags import Flag

SECTIONS = ("Options", "Ising options", "Regression options")
SYNTAX = """Lists are a,b,c or a repeated flag. Any value with parts may also be JSON. A GRAPH is a file (an
edge list, an adjacency matrix, a table of groups or a saved result) or a spec, like grid:rows=8,weight=0.5.
In place of a job's id, give a result saved as .json; in place of a dataset's, a file."""


class JobCommand(click.Command):
    def __init__(self, kind: str, help: str, *arguments: str) -> None:
        """The `arguments` are "job" for a fit and "data" for a file."""
        super().__init__(kind, help=help, callback=self._run, epilog=SYNTAX, no_args_is_help=True)
        self._kind, self._arguments = kind, arguments

    @cached_property
    def _flags(self) -> list["Flag"]:
        from spinflow.cli.flags import flags, reading_flags
        from spinflow.client.shapes import Shape
        from spinflow.schemas.kinds import KINDS

        own = flags(Shape.of(KINDS[self._kind].request), SECTIONS, set(self._arguments))
        return own + (reading_flags() if "data" in self._arguments else [])

    def get_params(self, ctx: click.Context) -> list[click.Parameter]:
        if not self.params:
            self.params = self._parameters()
        return super().get_params(ctx)

    def _parameters(self) -> list[click.Parameter]:
        arguments = {
            "job": click.Argument(["job"], metavar="FIT"),
            "data": click.Argument(["data"], metavar="FILE", required=False),
        }
        dataset = click.Option(
            ["--dataset"], metavar="ID", help="A dataset on the service, in place of FILE."
        )
        return [
            *(arguments[name] for name in self._arguments),
            *self._flags,
            *common.OUTPUT,
            *common.SERVICE,
            *([dataset] if "data" in self._arguments else []),
            click.Option(["--spec"], metavar="JSON|FILE", help="The request as JSON. Flags override it."),
            click.Option(["--detach"], is_flag=True, help="With --url: print the job's id and do not wait."),
            click.Option(["--threads"], type=int, metavar="N", help="Without --url.  [default: one a CPU]"),
            *common.WAITING,
        ]

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        sections: dict[str, list[tuple[str, str]]] = {}
        for parameter in self.get_params(ctx):
            if isinstance(parameter, click.Option) and (record := parameter.get_help_record(ctx)):
                sections.setdefault(getattr(parameter, "section", "Running"), []).append(record)
        for title, records in sorted(sections.items(), key=lambda section: section[0] == "Running"):
            with formatter.section(title):
                formatter.write_dl(records)

    def _run(self, url: str | None, as_json: bool, output: tuple[Path, ...], **given: Any) -> None:
        options = self._options(given)
        common.check_outputs(output, inputs=[options, given["spec"]])
        waiting = {"progress": common.progress(given["quiet"]), "timeout": given["timeout"]}
        if url is None:
            from spinflow.client import local

            if given["detach"]:
                raise InputError("--detach needs a service: give --url.")
            result = local.run(self._kind, **options | waiting | {"threads": given["threads"]})
            common.deliver(result, as_json, output)
        elif given["threads"] or (given["detach"] and output):
            raise InputError("--threads does not go with --url, nor --output with --detach.")
        elif given["detach"]:
            job = common.client(url).submit(self._kind, **options)
            click.echo(job.model_dump_json() if as_json else job.id)
        else:
            client = common.client(url)
            result = client.run(self._kind, **options | waiting)
            common.deliver(result, as_json, output)
            if not given["quiet"]:
                click.echo(f"Report: {client.url}/jobs/{result.job_id}/report", err=True)

    def _options(self, given: dict[str, Any]) -> dict[str, Any]:
        from spinflow.cli import flags, values

        options = values.spec(given["spec"] or "{}")
        if "job" in self._arguments:
            options["job"] = given["job"]
        if "data" in self._arguments:
            file, dataset = given["data"], given["dataset"]
            if file and dataset:
                raise click.UsageError("Give FILE or --dataset, not both.")
            if not (file or dataset or "data" in options or (file := flags.reclaim_file(self._flags, given))):
                raise click.UsageError("Missing argument 'FILE'.")
            if file or dataset:
                options["data"] = common.source(file) if file else {"dataset": dataset}
        return options | flags.chosen(self._flags, given)


COMMANDS = [
    JobCommand(
        "fit",
        """Fit an Ising network or, with --target, a regression.

        FILE is CSV, TSV, xlsx, Parquet, Arrow, .npy, .npz, JSON or SPSS; - is standard input.

        \b
          spinflow fit survey.csv --exclude group -o report.html
          spinflow fit study.csv --target y --graph study_edges.csv""",
        "data",
    ),
    JobCommand(
        "predict",
        """Apply a fit to new rows.

        FIT is a result saved as .json or, with --url, a job's id.

        \b
          spinflow predict fit.json new.csv -o predictions.csv""",
        "job",
        "data",
    ),
    JobCommand(
        "compare",
        """Test whether two groups' Ising networks differ.

        \b
          spinflow compare survey.csv --by group
          spinflow compare before.csv --other after.csv --paired id""",
        "data",
    ),
    JobCommand(
        "simulate",
        """Draw a dataset from a known model.

        \b
          spinflow simulate --graph grid:rows=8,weight=0.5 --n-samples 1000 -o data.csv
          spinflow simulate --job fit.json --n-samples 1000 -o data.csv""",
    ),
    JobCommand(
        "diagnose",
        """Say whether l1 selection can recover a known Ising model.

        \b
          spinflow diagnose --graph grid:rows=3,weight=0.25""",
    ),
    JobCommand(
        "experiments",
        """Measure how often a known model is recovered, by sample size.

        \b
          spinflow experiments --graphs grid:rows=4,weight=0.5 --sample-sizes 200,400 --methods refit,ebic""",
    ),
]
