"""The frames of `frames.ts`: an id and two lengths, a JSON head, and a body of raw bytes."""
from __future__ import annotations

import codec

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, Callable

MOST_BYTES = 16 << 20


class Frame:
    def __init__(self, number: int, head: dict[str, Any], body: bytes = b"") -> None:
        self.number = number
        self.head = head
        self.body = body

    def parts(self) -> list[bytes]:
        head = codec.encode(self.head).encode()
        numbers = (self.number, len(head), len(self.body))
        return [b"".join([number.to_bytes(4, "big") for number in numbers]) + head, self.body]


def read(read_into: Callable[[memoryview], int], most: int = MOST_BYTES) -> Frame:
    """Raises EOFError at the end of the stream, and ValueError for what is not a frame."""
    header = exactly(read_into, 12)
    number, head_bytes, body_bytes = (int.from_bytes(header[at:at + 4], "big") for at in (0, 4, 8))
    if max(head_bytes, body_bytes) > most:
        raise ValueError("frame too long")
    head = codec.decode(exactly(read_into, head_bytes).decode())
    if not isinstance(head, dict):
        raise ValueError("frame without a head")
    return Frame(number, head, exactly(read_into, body_bytes))


def exactly(read_into: Callable[[memoryview], int], count: int) -> bytearray:
    data = bytearray(count)
    rest = memoryview(data)
    while rest:
        rest = rest[read_into(rest) or _end():]
    return data


def write(write_some: Callable[[list[memoryview]], int], parts: list[bytes]) -> None:
    rest = [memoryview(part) for part in parts if part]
    while rest:
        written = write_some(rest)
        while rest and written >= len(rest[0]):
            written -= len(rest.pop(0))
        if written:
            rest[0] = rest[0][written:]


def _end() -> int:
    raise EOFError
