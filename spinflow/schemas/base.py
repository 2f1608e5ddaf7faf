"""What every request and result shares."""

from typing import Annotated, ClassVar

from pydantic import BaseModel, ConfigDict, Field

Seed = Annotated[int, Field(ge=0, lt=2**32)]


class Schema(BaseModel):
    """Refuses unknown fields, NaN and infinity, and spells `lambda_` as `lambda` in JSON."""

    model_config = ConfigDict(
        extra="forbid",
        allow_inf_nan=False,
        alias_generator=lambda name: name.removesuffix("_"),
        validate_by_name=True,
        serialize_by_alias=True,
        use_attribute_docstrings=True,
        defer_build=True,
    )


class Notice(Schema):
    """Something that the user should know before trusting a result."""

    code: str
    message: str
    variables: list[str] = []


class Request(Schema):
    """The input of a job."""

    task: ClassVar[str]
    """The module of `spinflow.tasks` whose `run(request, context)` answers this request."""


class Result(Schema):
    """The output of a job. Results are stored, so a field added later needs a default."""

    warnings: list[Notice] = []

    def to_json(self) -> bytes:
        return self.__pydantic_serializer__.to_json(self)
