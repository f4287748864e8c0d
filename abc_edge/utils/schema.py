"""Validated records, and their conversion from and to parsed JSON or TOML.

Stored keys are part of the file formats and never change. A field whose Python name differs from
its stored key declares the key with `msgspec.field(name=...)`.
"""

from typing import Annotated, Any, TypeVar

import msgspec

T = TypeVar("T")
RecordT = TypeVar("RecordT", bound="Record")

FiniteFloat = Annotated[float, msgspec.Meta(gt=-1e30, lt=1e30)]
"""A stored number that remains finite in float32."""


def require(condition: bool, message: str) -> None:
    """Raise ValueError with `message` unless `condition` holds."""
    if not condition:
        raise ValueError(message)


class Record(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """Base class of immutable records that are stored in files. Unknown keys are errors."""

    def replace(self: RecordT, **changes: Any) -> RecordT:
        """Return a validated copy with the given fields changed."""
        return msgspec.structs.replace(self, **changes)

    def check_range(self, low: float, high: float, *field_names: str) -> None:
        """Raise ValueError, naming the stored key, if a field is outside `[low, high]`."""
        for name in field_names:
            if not low <= (value := getattr(self, name)) <= high:
                key = self.__struct_encode_fields__[self.__struct_fields__.index(name)]
                raise ValueError(f"{key} must be from {low} to {high}, got {value}")


def decode_record(record_type: type[T], value: object, key: str = "") -> T:
    """Convert parsed JSON or TOML to `record_type`.

    Raises ValueError for an unknown key, a missing key or a wrong type. The message has the path
    of the value, prefixed with `key`.
    """
    try:
        return msgspec.convert(value, record_type)
    except (msgspec.ValidationError, OverflowError) as error:
        raise ValueError(f"{key}: {error}" if key else str(error)) from error


def encode_record(record: object) -> Any:
    """Convert a record to built-in types under its stored keys: the inverse of `decode_record`."""
    return msgspec.to_builtins(record)
