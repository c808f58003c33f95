"""The calls that `helper.ts` makes, one for each run of Python.

A reply is a line of JSON and one attachment, as `frame.ts` reads them.
Terminals pay for every import here on each keystroke, so there are few.
"""
from __future__ import annotations

import os
import sys
from binascii import a2b_base64, b2a_base64

import channel
import log
import record

SIGNALS = {"SIGTERM": 15, "SIGKILL": 9}


class Status:
    def __init__(self) -> None:
        # In this order, because the ending is saved before the socket closes.
        is_alive = channel.is_listening()
        self.ending = record.ending()
        end = self.ending.end if self.ending else 0
        self.start, self.stored = log.bounds() or (end, end)
        # They differ when the disk had no room for the last of the output.
        self.end = max(end, self.stored)
        self.state = ("exited" if self.ending
                      else "running" if is_alive else "lost")

    def json(self) -> str:
        code = self.ending.code if self.ending else "null"
        timed_out = self.ending is not None and self.ending.timed_out
        return (f'{{"state":"{self.state}","exitCode":{code},'
                f'"timedOut":{str(timed_out).lower()},'
                f'"start":{self.start},"end":{self.end}}}')


def main(directory: str, verb: str, hold: str, *arguments: str) -> None:
    home = os.getcwdb()
    umask = os.umask(0o077)
    try:
        may_claim = verb in ("start", "signal")
        if not may_claim and not os.path.exists(f"{directory}/{record.CLAIM}"):
            return _reply("absent")
        os.chdir(directory)
        if verb == "start":
            _start(home, umask, *arguments)
        elif verb == "status":
            channel.ask([verb, hold])
            _reply("done", status=Status().json())
        elif verb == "attach":
            channel.ask([verb, hold, *arguments])
            _reply("done")
        elif verb == "read":
            _read(hold, *arguments)
        else:
            _control(verb, hold, *arguments)
    except OSError as error:
        from errno import errorcode
        name = errorcode.get(error.errno or 0, "EIO")
        _reply("failed", errno=f'"{name}"')


def _start(home: bytes, umask: int, uploads: str, length: str, cwd: str,
           *claim: str) -> None:
    import start
    directory = os.path.join(home, a2b_base64(cwd))
    with start.Gate():
        payload = _payload(uploads)
        whole = payload if len(payload) == int(length) else None
        answer = start.start(list(claim), directory, whole, umask)
        _remove(uploads)
    if answer != "done":
        return _reply(answer)
    _reply(answer, status=Status().json())


def _read(hold: str, reader: str, cursor: str, inline: str,
          download: str) -> None:
    channel.ask(["read", hold, reader, cursor])
    status = Status()
    first = max(int(cursor), status.start)
    if first >= status.stored:
        _note_delivery(status, status.end)
        return _reply("done", status=status.json(),
                      cursor=str(max(first, status.end)))
    # If the segment is dropped just now, this fails and the client asks again.
    page = log.Page(first, status.stored)
    if _is_worth_downloading(page, status, int(inline), int(download)):
        data = b""
        source = {"path": _path(page.path), "offset": str(page.position)}
    else:
        page.length = min(page.length, int(inline))
        data, source = page.read(), {}
    _note_delivery(status, first + page.length)
    _reply("done", data, status=status.json(), cursor=str(first),
           stream=str(page.first_stream), runs=str(page.runs()), **source)


def _is_worth_downloading(page: log.Page, status: Status, inline: int,
                          download: int) -> bool:
    """A download costs a second request, and brings the whole segment."""
    size = page.offset + page.length
    is_last = page.cursor + page.length == status.stored
    # A file that still grows could not be checked by its size.
    is_final = (size == log.SEGMENT_BYTES
                or is_last and status.state != "running")
    fits = page.position + page.length <= download
    return is_final and fits and page.length > inline


def _note_delivery(status: Status, cursor: int) -> None:
    if status.state == "running" or cursor < status.end:
        return
    if "discard" in (record.load(record.CLAIM) or []):
        import sweep
        sweep.schedule()


def _control(verb: str, hold: str, identity: str, *arguments: str) -> None:
    payload = b""
    if verb == "write":
        uploads, arguments = arguments[0], arguments[1:]
        payload = _payload(uploads)
    elif verb == "signal":
        import start
        if start.bar(128 + SIGNALS[arguments[0]]):
            return _reply("done")
    answer = channel.ask([verb, hold, identity, *arguments], payload)
    if answer is None:
        ending = record.ending()
        was_applied = ending is not None and identity in ending.controls
        is_moot = verb in ("signal", "close")
        answer = ("done" if was_applied or is_moot
                  else "ended" if ending else "lost")
    if verb == "write" and answer != "full":
        _remove(uploads)
    _reply(answer)


def _payload(uploads: str) -> bytes:
    """It comes on stdin, unless `uploads` lists the files that hold it."""
    if uploads == "-":
        return a2b_base64(sys.stdin.buffer.read())
    return b"".join(record.read(path) or b"" for path in uploads.split(","))


def _remove(uploads: str) -> None:
    for path in uploads.split(","):
        try:
            os.unlink(path)
        except OSError:
            pass  # Inline, removed by a replay, or uploaded as another user.


def _path(relative: str) -> str:
    path = os.path.join(os.getcwdb(), relative.encode())
    return f'"{b2a_base64(path, newline=False).decode()}"'


def _reply(answer: str, data: bytes = b"", **json: str) -> None:
    fields = "".join(f',"{name}":{value}' for name, value in json.items())
    head = f'{{"answer":"{answer}"{fields}}}\n:{len(data)}\n'
    sys.stdout.buffer.write(head.encode() + b2a_base64(data))
    sys.stdout.buffer.flush()
