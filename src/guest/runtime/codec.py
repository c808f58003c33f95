"""JSON without `import json`, which would take as long as the rest of the helper's start."""
from __future__ import annotations

from _json import encode_basestring_ascii, make_scanner

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


class _Options:
    strict = True
    object_hook = object_pairs_hook = None
    parse_float = parse_constant = float
    parse_int = int


def decode(text: str) -> Any:
    """Raises ValueError for anything but one value with no white space around it."""
    try:
        value, end = make_scanner(_Options)(text, 0)  # type: ignore[arg-type]
    except (StopIteration, RecursionError, ImportError, SystemError, AttributeError):
        raise ValueError("not JSON") from None
    if end != len(text):
        raise ValueError("not JSON")
    return value


def encode(value: object) -> str:
    if isinstance(value, str):
        return encode_basestring_ascii(value)
    if isinstance(value, dict):
        return "{%s}" % ",".join([f"{encode(key)}:{encode(item)}" for key, item in value.items()])
    if isinstance(value, (list, tuple)):
        return "[%s]" % ",".join(map(encode, value))
    if isinstance(value, (int, float)):
        return repr(value).lower()
    if value is None:
        return "null"
    raise TypeError(type(value).__name__)
