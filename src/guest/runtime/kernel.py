"""The interpreter. It runs in the user's own Python, so it imports nothing of ours.

Each line on stdin names a directory of descriptors, one of them to answer on, and a cell's file.
The cell writes to 1 and 2 of that directory, and what it came to goes to 3 as JSON.
"""
from __future__ import annotations

import ast
import base64
import builtins
import io
import json
import linecache
import os
import signal
import sys
import traceback
import types
import warnings
from typing import Any

MOST_REPORT_BYTES = 15 << 20
LONGEST_TEXT = 1 << 20
RICH = {"_repr_html_": "text/html", "_repr_markdown_": "text/markdown",
        "_repr_latex_": "text/latex", "_repr_json_": "application/json",
        "_repr_svg_": "image/svg+xml", "_repr_png_": "image/png", "_repr_jpeg_": "image/jpeg",
        "_repr_pdf_": "application/pdf"}
BINARY = ("image/png", "image/jpeg", "application/pdf")
IS_COROUTINE = 0x80


class Kernel:
    def __init__(self) -> None:
        self.is_busy = False
        self.displays: list[dict[str, Any]] = []
        self._cells = 0
        self._loop: Any = None
        # Cells get a `__main__` of their own, so that their definitions can be pickled and the
        # kernel's names stay hidden.
        self._ours = sys.modules["__main__"]
        self._main = sys.modules["__main__"] = types.ModuleType("__main__")
        vars(builtins).setdefault("display", self.display)

    def interrupt(self, *_: object) -> None:
        if self.is_busy:
            raise KeyboardInterrupt

    def display(self, *values: object) -> None:
        for value in values:
            if not self._show(value):
                self._add("text/plain", repr(value))

    def run(self, source: str) -> dict[str, Any]:
        self._cells += 1
        self.displays = []
        report: dict[str, Any] = {}
        try:
            try:
                self.is_busy = True
                value = self._evaluate(source, f"<cell {self._cells}>")
                if value is not None:
                    vars(self._main)["_"] = value
                    report["value"] = _shortened(repr(value))
                    self._show(value)
            finally:
                try:
                    self._show_figures()
                finally:
                    self.is_busy = False
        except BaseException as error:
            report["error"] = _describe(error)
        return {**report, "displays": self.displays}

    def _evaluate(self, source: str, name: str) -> object:
        linecache.cache[name] = (len(source), None, source.splitlines(True), name)
        flags = ast.PyCF_ALLOW_TOP_LEVEL_AWAIT
        tree = compile(source, name, "exec", flags | ast.PyCF_ONLY_AST, True)
        last = tree.body.pop() if tree.body and isinstance(tree.body[-1], ast.Expr) else None
        codes = [compile(tree, name, "exec", flags, True)]
        if last:
            codes.append(compile(ast.Expression(last.value), name, "eval", flags, True))
        value = None
        for code in codes:
            value = eval(code, vars(self._main))
            if code.co_flags & IS_COROUTINE:
                value = self._await(value)
        return value

    def _await(self, coroutine: Any) -> object:
        import asyncio
        self._loop = self._loop or asyncio.new_event_loop()
        task = self._loop.create_task(coroutine)
        try:
            return self._loop.run_until_complete(task)
        finally:
            task.cancel()  # Or an interrupted one would carry on in a later cell.

    def _show(self, value: object) -> bool:
        count = len(self.displays)
        if isinstance(value, type):
            return False
        for method, mime_type in [("_repr_mimebundle_", ""), *RICH.items()]:
            # Asked of the class, since some objects claim to have every attribute.
            data = getattr(value, method)() if hasattr(type(value), method) else None
            data = data[0] if isinstance(data, tuple) else data
            shown = {each["mimeType"] for each in self.displays[count:]}
            for kind, each in ({mime_type: data} if mime_type else data or {}).items():
                if each is not None and kind not in shown:
                    self._add(kind, each)
        return len(self.displays) > count

    def _show_figures(self) -> None:
        pyplot = sys.modules.get("matplotlib.pyplot")
        if not pyplot:
            return
        for number in pyplot.get_fignums():
            figure, image = pyplot.figure(number), io.BytesIO()
            pyplot.close(figure)
            figure.savefig(image, format="png", bbox_inches="tight")
            self._add("image/png", image.getvalue())

    def _add(self, mime_type: str, data: object) -> None:
        if isinstance(data, bytes):
            text = base64.b64encode(data).decode() if mime_type in BINARY else data.decode()
        else:
            text = data if isinstance(data, str) else json.dumps(data, default=str)
        self.displays.append({"mimeType": mime_type, "data": text, "isBinary": mime_type in BINARY})


def _shortened(text: str) -> str:
    return text if len(text) <= LONGEST_TEXT else f"{text[:LONGEST_TEXT]}... (cut short)"


def _describe(error: BaseException) -> dict[str, str]:
    trace = error.__traceback__
    while trace and not trace.tb_frame.f_code.co_filename.startswith("<cell "):
        trace = trace.tb_next
    lines = traceback.format_exception(type(error), error, trace)
    try:
        message = str(error)
    except Exception:
        message = ""
    return {"name": type(error).__name__, "message": _shortened(message),
            "traceback": _shortened("".join(lines))}


def _encode(report: dict[str, Any]) -> bytes:
    text = json.dumps(report).encode()
    if len(text) <= MOST_REPORT_BYTES:
        return text
    error = ValueError("The cell's displays are over 15 MiB. Save them to files instead.")
    return json.dumps({"error": _describe(error), "displays": []}).encode()


def _point(descriptor: int, path: str) -> None:
    opened = os.open(path, os.O_WRONLY if descriptor else os.O_RDONLY)
    os.dup2(opened, descriptor)
    os.close(opened)


def main() -> None:
    orders, pid = os.fdopen(os.dup(0), "rb"), os.getpid()
    _point(0, os.devnull)
    os.environ.setdefault("MPLBACKEND", "agg")
    warnings.filterwarnings("ignore", ".*non-(GUI|interactive).*")
    sys.path.insert(0, "")
    kernel = Kernel()
    signal.signal(signal.SIGURG, kernel.interrupt)
    for order in orders:
        directory, answer, path = os.fsdecode(order[:-1]).split(" ", 2)
        try:
            with open(path, encoding="utf-8") as cell:
                source = cell.read()
            for stream in (1, 2):
                _point(stream, f"{directory}/{stream}")
            report = kernel.run(source)
            if os.getpid() != pid:
                os._exit(0)  # The cell forked.
            for stream in (1, 2):
                _point(stream, os.devnull)
            for name, data in (("3", _encode(report)), (answer, b"0\n")):
                with open(f"{directory}/{name}", "wb") as file:
                    file.write(data)
        except OSError:
            pass  # The run's keeper has been killed.


if __name__ == "__main__":
    main()
