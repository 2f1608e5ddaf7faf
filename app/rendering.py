"""Stored files as CSV, reports and exports. All of this runs in a helper process."""

from pathlib import Path

from spinflow import tables
from spinflow.settings import Settings
from spinflow.store import datasets
from spinflow.store.files import RESULT, Files, check_space
from spinflow.store.refs import Ref


def write_csv(settings: Settings, dataset: Ref, path: Path) -> None:
    with path.open("wb") as file:
        for chunk in tables.csv_chunks(datasets.load(Files(settings), dataset)):
            check_space(settings)
            file.write(chunk)


def export(settings: Settings, job: Ref, kind: str, format: str) -> tuple[bytes, str, str]:
    """The file's content, media type and name."""
    from spinflow import reports

    file = reports.export(kind, Files(settings).read(job, RESULT), format)
    return file.content, file.media_type, file.filename
