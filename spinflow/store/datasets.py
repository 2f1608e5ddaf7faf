"""A dataset's two files: its table, and the summary that the API answers with."""

from datetime import UTC, datetime

from spinflow import tables
from spinflow.schemas.jobs import Dataset
from spinflow.store.files import SUMMARY, TABLE, Files
from spinflow.store.records import DatasetRecord
from spinflow.store.refs import Ref


def save(files: Files, ref: Ref, table: tables.Table) -> DatasetRecord:
    """Write the files. The dataset exists once the record returned is in the catalog."""
    record = DatasetRecord(
        id=ref.id, n_rows=table.n_rows, n_columns=table.n_columns, created_at=datetime.now(UTC)
    )
    dataset = Dataset(id=ref.id, created_at=record.created_at, **dict(tables.summarize(table)))
    with files.create(ref, TABLE) as file:
        tables.save(table, file)
    files.write(ref, SUMMARY, dataset.model_dump_json().encode())
    return record


def load(files: Files, ref: Ref) -> tables.Table:
    with files.open(ref, TABLE) as file:
        return tables.load(file).summarized_as(describe(files, ref))


def describe(files: Files, ref: Ref) -> Dataset:
    return Dataset.model_validate_json(files.read(ref, SUMMARY))
