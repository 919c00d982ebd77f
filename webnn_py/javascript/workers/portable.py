"""The hosted interpreter, on quickjs-ng's Python module, for where its C interface cannot be had.

That module has no loader for modules, and does not tell of rejections that nothing handles.
"""

import base64
import faulthandler
import json
import math
import re
import sys
import time
from bisect import bisect_left

import frames
import quickjs

_OUT_OF_MEMORY = "InternalError: out of memory"
# Only text crosses. The module cannot tell how full the heap was, so a thrown null means full.
_PORT = """(call) => {
  const {parse, stringify} = JSON, {fromBase64} = Uint8Array, {toBase64} = Uint8Array.prototype;
  const port = globalThis.port = {signal(isQuestion) {
    if (isQuestion) return 1;
    const [text, data] = parse(call(port.text, port.data ? toBase64.call(port.data) : ''));
    [port.text, port.data] = [text, fromBase64(data).buffer];
    return 1;
  }};
  return (name, report) => {
    if (name === 'nextTask') return String(port.nextTask());
    const [text, stack] = parse(report), [, kind, message] = /^(?:(\\w+): )?(.*)$/s.exec(text);
    port.onThrown(Object.assign(new Error(message), {name: kind ?? '', stack}));
  };
}"""


class PortableInterpreter:
    """Every script has the same name here, so each gets lines of its own to be known by."""

    def __init__(self, memory: int) -> None:
        self._context = quickjs.Context()
        self._context.set_memory_limit(memory)
        self._context.add_callable("callParent", self._call_parent)
        self._port = self._context.eval(f"({_PORT})(callParent)")
        self._context.eval("delete globalThis.callParent")
        self._names, self._lines_before = [""], [0, _PORT.count("\n") + 1]

    def _call_parent(self, request: str, data: str) -> str:
        frames.send(sys.stdout.buffer, self._named(request).encode(), base64.b64decode(data))
        text, raw = frames.receive(sys.stdin.buffer)
        return json.dumps([text.decode(), base64.b64encode(raw).decode()])

    def _named(self, text: str) -> str:
        def place(frame: re.Match[str]) -> str:
            script = (
                min(max(bisect_left(self._lines_before, int(frame[1])), 1), len(self._names)) - 1
            )
            return f"{self._names[script]}:{int(frame[1]) - self._lines_before[script]}"

        return re.sub(r"<input>:(\d{1,9})", place, text)

    def _throw(self, error: Exception) -> None:
        text, separator, stack = str(error).rstrip("\n").partition("\n    at ")
        if text.partition("\n")[0] in (_OUT_OF_MEMORY, "null"):
            raise MemoryError
        self._port("onThrown", json.dumps([text, f"{separator[1:]}{stack}"]))

    def run_script(self, source: str, name: str) -> None:
        before = self._lines_before[-1]
        self._names.append(name)
        self._lines_before.append(before + len(source.splitlines()) + 1)
        try:
            self._context.eval("\n" * before + source)
        except (quickjs.JSException, ValueError) as error:
            self._throw(error)

    def run_tasks(self) -> None:
        while True:
            try:
                while self._context.execute_pending_job():
                    pass
            except quickjs.JSException as error:
                self._throw(error)
                continue
            if (milliseconds := float(self._port("nextTask"))) == math.inf:
                return
            time.sleep(milliseconds / 1000)


def serve(seconds: float, memory: int) -> None:
    faulthandler.dump_traceback_later(seconds, exit=True)
    interpreter = PortableInterpreter(memory)
    while True:
        source, name = json.loads(frames.receive(sys.stdin.buffer)[0])
        answer = ["value", ""]
        try:
            interpreter.run_tasks() if source is None else interpreter.run_script(source, name)
        except (MemoryError, quickjs.JSException):  # The port's functions catch everything else.
            answer = ["error", _OUT_OF_MEMORY]
        frames.send(sys.stdout.buffer, json.dumps(answer).encode())


if __name__ == "__main__":
    serve(float(sys.argv[1]), int(sys.argv[2]))
