"""Runs a command, and turns its answer into a result or an exception."""

import json
import logging
import os
from collections.abc import Sequence
from datetime import date
from typing import Any, Protocol, TypeAlias, TypeVar, cast

from . import _rowprint
from ._embedded import alone_with
from .errors import TicketMismatch, refusal
from .results import Differences, Rows


class Frame(Protocol):
    """Anything with the Arrow stream interface."""

    def __arrow_c_stream__(self, requested_schema: Any = None) -> object: ...


Place: TypeAlias = str | os.PathLike[str]
Source: TypeAlias = Place | Frame
Time: TypeAlias = str | date
_T = TypeVar("_T")
Many: TypeAlias = _T | Sequence[_T]

_log = logging.getLogger("rowprint")
_REFUSED = 3


class Location:
    """Where a table is. It stands for that wherever a location does."""

    def __init__(self, location: Place) -> None:
        self.location = os.fspath(location)

    def __fspath__(self) -> str:
        return self.location

    def __repr__(self) -> str:
        # What follows the scheme of a database may hold a password.
        scheme, _, rest = self.location.partition(":")
        is_hidden = scheme.lower() in ("postgres", "postgresql", "adbc") and rest
        return f"{type(self).__name__}({f'{scheme}:…' if is_hidden else self.location!r})"


def call(path: str, kind: type[_T], arguments: dict[str, Any]) -> _T:
    """Runs the command at `path`. `self` among the arguments is its table."""
    keywords = {"table" if name == "self" else name: value for name, value in arguments.items()}
    stream = keywords.pop("stream", False)
    with alone_with(keywords.values()):
        answer = _rowprint.run(path.split(), keywords, stream)
    for remark in answer["remarks"]:
        _log.info("%s", remark)
    for note in answer["notes"]:
        _log.warning("%s", note)

    fields, text = json.loads(answer["json"] or "{}"), answer["text"]
    if answer["status"] == _REFUSED:
        first = next(each for each in fields["versions"] if each["outcome"] == fields["outcome"])
        message = f"{first['source']}: {first['message']}\n{text}"
        raise refusal(fields["outcome"].removeprefix("refused:"), message, fields)
    if fields.get("outcome") == "different":
        raise TicketMismatch(f"{text}: {fields['differences'][0]}", fields)
    return cast(_T, _result(kind, answer["rows"], fields, text))


def _result(kind: Any, rows: _rowprint.Stream | None, fields: dict[str, Any], text: str) -> object:
    if kind is str:
        return text
    if issubclass(kind, Differences):
        return kind(rows, fields, text)
    return Rows(rows) if kind is Rows else kind(fields, text)
