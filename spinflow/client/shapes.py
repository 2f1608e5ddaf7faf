"""What each option of a request accepts, read from the schemas. The SDK and the CLI are derived from this."""

from dataclasses import dataclass
from functools import cache, cached_property
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin

from pydantic import BaseModel
from pydantic.fields import FieldInfo


@dataclass(frozen=True)
class Shape:
    """The alternatives of a type annotation, apart from None. Empty for a field that does not exist."""

    types: tuple[Any, ...]

    @staticmethod
    def of(*annotations: Any) -> "Shape":
        return _shape(*annotations)

    def __bool__(self) -> bool:
        return bool(self.types)

    def __contains__(self, alternative: type) -> bool:
        return alternative in self.types

    @cached_property
    def choices(self) -> list[Any]:
        """The literal values."""
        return list(dict.fromkeys(self._arguments(Literal, slice(None))))

    @property
    def takes_scalar(self) -> bool:
        return bool(self.choices) or any(scalar in self for scalar in (bool, int, float, str))

    @property
    def is_settings(self) -> bool:
        """Whether this is one schema that needs no field and starts with a count, such as a bootstrap's."""
        if len(self.types) != 1 or not self.schemas:
            return False
        fields = list(self.schemas[0].model_fields.values())
        return fields[0].annotation is int and not any(field.is_required() for field in fields)

    @cached_property
    def items(self) -> "Shape":
        """Of a list's items."""
        return Shape.of(*self._arguments(list, slice(1)))

    @cached_property
    def values(self) -> "Shape":
        """Of a dict's values."""
        return Shape.of(*self._arguments(dict, slice(1, 2)))

    @cached_property
    def schemas(self) -> list[type[BaseModel]]:
        return [member for member in self.types if isinstance(member, type) and issubclass(member, BaseModel)]

    @cached_property
    def fields(self) -> dict[str, list[FieldInfo]]:
        """The fields of all the schemas, by their names in JSON."""
        fields: dict[str, list[FieldInfo]] = {}
        for schema in self.schemas:
            for name, field in schema.model_fields.items():
                fields.setdefault(json_name(name), []).append(field)
        return fields

    def field(self, name: str) -> "Shape":
        return Shape.of(*(field.annotation for field in self.fields.get(json_name(name), [])))

    def _arguments(self, origin: Any, which: slice) -> list[Any]:
        members = (member for member in self.types if get_origin(member) is origin)
        return [argument for member in members for argument in get_args(member)[which]]


def json_name(name: str) -> str:
    """`lambda` for Python's `lambda_`."""
    return name.removesuffix("_")


@cache
def _shape(*annotations: Any) -> Shape:
    return Shape(tuple(dict.fromkeys(member for each in annotations for member in _members(each))))


def _members(annotation: Any) -> list[Any]:
    origin, arguments = get_origin(annotation), get_args(annotation)
    if origin is Annotated:
        return _members(arguments[0])
    if origin in (Union, UnionType):
        return [member for argument in arguments for member in _members(argument)]
    return [] if annotation is NoneType else [annotation]
