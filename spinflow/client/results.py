"""The results that calls return: each is its schema, with ways to look at it and to save it."""

import os
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
from pydantic import PrivateAttr, ValidationError
from pydantic_core import from_json

from spinflow import reports, tables
from spinflow.errors import InputError, cannot_open
from spinflow.schemas.base import Result
from spinflow.schemas.compare import CompareResult
from spinflow.schemas.diagnose import DiagnoseResult
from spinflow.schemas.experiments import ExperimentResult
from spinflow.schemas.ising import IsingResult
from spinflow.schemas.predict import PredictResult
from spinflow.schemas.regression import RegressionResult
from spinflow.schemas.simulate import SimulateResult
from spinflow.tables import Table

if TYPE_CHECKING:
    import networkx
    import pandas
    from matplotlib.figure import Figure
    from scipy.sparse import csr_array

FilePath = str | os.PathLike[str]


class Presented(Result):
    """What every result can do."""

    _job_id: str | None = PrivateAttr(None)

    @property
    def job_id(self) -> str | None:
        """The job on the service. None for a result that was computed in this process."""
        return self._job_id

    def to_frame(self, name: str | None = None) -> "pandas.DataFrame":
        """The main table (edges, coefficients, predictions...), or the one named, such as "nodes"."""
        import pandas

        return pandas.DataFrame(reports.table(self, name))

    def to_networkx(self) -> "networkx.Graph":
        """The graph on the variables, with a `weight` on each edge."""
        return reports.graph(self)

    def adjacency(self, scale: Literal["pm1", "01"] = "pm1") -> "csr_array":
        """The symmetric sparse matrix of weights, in the order of `variables`. "01" is IsingFit's scale."""
        return reports.adjacency(self, scale)

    def plot(self, name: str | None = None, **options: Any) -> "Figure":
        """The main figure, or the one named. A network takes `positions={variable: (x, y)}`."""
        return reports.figure(self, name, **options)

    def save(self, path: FilePath, format: str | None = None) -> None:
        """Write the result (.json), report (.html), table (.csv), graph (.graphml) or figure (.svg...)."""
        reports.save(self, path, format)

    def __repr__(self) -> str:
        return reports.summary(self)

    __str__ = __repr__

    def _repr_html_(self) -> str:
        return reports.notebook_html(self)


class IsingFit(Presented, IsingResult):
    """A fitted Ising network."""


class RegressionFit(Presented, RegressionResult):
    """A fitted heat flow, lasso or group lasso regression."""


class Prediction(Presented, PredictResult):
    """A fit applied to new rows."""


class Comparison(Presented, CompareResult):
    """Two groups' networks, and the tests of their differences."""


class Diagnosis(Presented, DiagnoseResult):
    """Whether l1 selection can recover a known model."""


class Experiment(Presented, ExperimentResult):
    """Recovery by sample size."""


class Simulation(Presented, SimulateResult):
    """Rows and the model that they were drawn from. Other calls take it as `data`, `graph` or `truth`."""

    _table: Table | None = PrivateAttr(None)

    @property
    def table(self) -> Table:
        if self._table is None:
            raise InputError("The simulated rows are gone: JSON does not hold them, or they were deleted.")
        return self._table

    def to_frame(self, name: str | None = None) -> "pandas.DataFrame":
        """The rows, or the table named, such as "edges"."""
        return super().to_frame(name) if name else frame_of(self.table)

    def save(self, path: FilePath, format: str | None = None) -> None:
        """As for any result, but a .csv file gets the rows, unless it is named as a table is: edges.csv."""
        path = Path(path)
        if format or reports.format_named(self, path) or path.suffix.lower() != ".csv":
            super().save(path, format)
        else:
            chunks = tables.csv_chunks(self.table)
            with path.open("wb") as file:
                file.writelines(chunks)


def frame_of(table: Table) -> "pandas.DataFrame":
    import pandas

    def column(name: str, is_small: bool) -> Any:
        if name in table.labels:
            return table.text(name)
        numbers = table.column(name)
        return numbers.astype(int) if is_small and not np.isnan(numbers).any() else numbers

    return pandas.DataFrame(dict(zip(table.names, map(column, table.names, table.is_small), strict=True)))


def present(result: Result, job_id: str | None = None) -> Presented:
    """The same result as the class that adds the methods."""
    cls = next(cls for cls in Presented.__subclasses__() if issubclass(cls, type(result)))
    presented = cls.model_construct(result.model_fields_set, **vars(result))
    presented._job_id = job_id
    return presented


def load(path: FilePath) -> Any:
    """Open a result that was saved as JSON, or a whole job as the service sent it."""
    try:
        saved = from_json(Path(path).read_bytes())
    except OSError as error:
        raise cannot_open(path, error) from None
    except ValueError:
        saved = None
    job = saved if isinstance(saved, dict) and "result" in saved else {"result": saved}
    for cls in Presented.__subclasses__():
        try:
            result = cls.model_validate(job["result"])
        except ValidationError:
            continue
        result._job_id = job.get("id")
        return result
    raise InputError(f"{os.fspath(path)!r} does not hold a spinflow result as JSON.")
