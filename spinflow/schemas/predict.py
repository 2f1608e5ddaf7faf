"""Predictions of a fitted model on new rows."""

from typing import ClassVar, Literal

from pydantic import ConfigDict, Field

from spinflow.schemas.base import Request, Result, Schema
from spinflow.schemas.data import Data
from spinflow.schemas.datasets import Value


class PredictRequest(Request):
    """Columns are matched by name and coded as in the fit. Those that the model does not use are ignored."""

    task: ClassVar[str] = "predict"
    model_config = ConfigDict(
        json_schema_extra={
            "examples": [{"job": "...", "data": {"rows": [[0.3, 1.2]], "columns": ["x1", "x2"]}}]
        }
    )

    job: str = Field(max_length=200)
    """The fit. Over HTTP, the address names it."""
    data: Data


class PredictSettings(Schema):
    job: str


class PredictResult(Result):
    model: Literal["ising", "heat_flow", "lasso", "group_lasso"]
    n_rows: int
    predictions: dict[str, list[float]]
    """For the target, or for each Ising node given the rest, one number a row: the expected value, or for two
    values the probability of the positive one."""
    labels: dict[str, list[Value]] = Field(default_factory=dict)
    """For a target with two values, the likelier one in each row."""
    positive: dict[str, Value | None] = Field(default_factory=dict)
    """The value that each column of probabilities is about. Null where that is "at or above the cut"."""
    settings: PredictSettings

    def to_json(self) -> bytes:
        """A task may leave arrays in `predictions`: orjson writes those without making Python's floats."""
        import orjson

        fields = self.model_dump(exclude={"predictions"}) | {"predictions": self.predictions}
        return orjson.dumps(fields, option=orjson.OPT_SERIALIZE_NUMPY)
