"""A call's request and reply. The call "jobs.look" is `CALLS["look"]` in jobs.py."""
from __future__ import annotations

from errno import errorcode

from frames import Frame

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, Callable


class Request:
    def __init__(self, frame: Frame) -> None:
        self.head = head = frame.head
        self.body = frame.body
        self.name: str = head.get("name", "")
        self.args: dict[str, Any] = head.get("args", {})
        # How many seconds it may wait for news.
        self.hold: float = head.get("hold", 0)
        # The identity of a mutation: see claims.py.
        self.id: str = head.get("id", "")
        self.fingerprint: str | None = head.get("fingerprint")
        self.sender: str | None = head.get("sender")


class Reply:
    def __init__(self, value: Any = None, body: bytes = b"") -> None:
        self.value = value
        self.body = body


class Failure(Exception):
    """Reaches the client as `{reason, ...detail}`."""

    def __init__(self, reason: str, **detail: Any) -> None:
        super().__init__(reason)
        self.reason = reason
        self.detail = detail


def describe(error: BaseException) -> dict[str, Any]:
    if isinstance(error, Failure):
        return {"reason": error.reason, **error.detail}
    if isinstance(error, OSError):
        return {"reason": errorcode.get(error.errno or 0, "EIO")}
    if isinstance(error, MemoryError):
        return {"reason": "ENOMEM"}
    # Reports the location but not the message, which could quote a secret.
    trace = error.__traceback__
    while trace and trace.tb_next:
        trace = trace.tb_next
    where = trace and f"{trace.tb_frame.f_code.co_filename}:{trace.tb_lineno}"
    return {"reason": "bug", "what": f"{type(error).__name__} at {where}"}


def answer(number: int, work: Callable[[], Reply]) -> Frame:
    try:
        reply = work()
        return Frame(number, {"value": reply.value}, reply.body)
    except Exception as error:
        return Frame(number, {"error": describe(error)})


def unwrap(frame: Frame) -> Reply:
    """The inverse of `answer`: returns the reply, or raises the failure."""
    if "error" in frame.head:
        raise Failure(**frame.head["error"])
    return Reply(frame.head["value"], frame.body)
