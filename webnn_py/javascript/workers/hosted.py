"""An interpreter whose scripts can call the parent, import modules and wait for tasks.

It shares the object `port` with scripts/host.js, which fills in the functions called here.
"""

import ctypes
import json
import math
import signal
import sys
import time
from ctypes import byref, c_size_t, c_void_p

import c_interface as c
import frames
from c_interface import JsValue
from c_interface import library as js

UNDEFINED = JsValue(None, c.TAG_UNDEFINED)


class Thrown(Exception):
    """The interpreter holds an exception."""


def checked(value: JsValue) -> JsValue:
    if value.tag == c.TAG_EXCEPTION:
        raise Thrown
    return value


class Interpreter:
    def __init__(self, memory: int) -> None:
        self.runtime = js.JS_NewRuntime()
        self.context = js.JS_NewContext(self.runtime)
        js.JS_SetMemoryLimit(self.runtime, memory)
        self.lost_a_rejection = False
        # C holds no reference to these.
        self.hooks = (
            c.Signal(lambda question: self.was_full(memory) if question else self.call_parent()),
            c.Normalizer(self.resolve_module),
            c.Loader(self.load_module),
            c.Tracker(self.track_rejection),
        )
        self.port = self.evaluate(b"globalThis.port = {}", b"", c.EVAL_SCRIPT)
        native = js.JS_NewCFunction2(self.context, self.hooks[0], b"", 0, c.DOUBLE_TO_DOUBLE, 0)
        js.JS_SetPropertyStr(self.context, self.port, b"signal", native)
        js.JS_SetModuleLoaderFunc(self.runtime, *self.hooks[1:3], None)
        js.JS_SetHostPromiseRejectionTracker(self.runtime, self.hooks[3], None)

    def evaluate(self, source: bytes, name: bytes, flags: int) -> JsValue:
        return checked(js.JS_Eval(self.context, source, len(source), name, flags))

    def string(self, text: bytes) -> JsValue:
        return checked(js.JS_NewStringLen(self.context, text, len(text)))

    def take_text(self, value: JsValue) -> bytes:
        length = c_size_t()
        pointer = js.JS_ToCStringLen2(self.context, byref(length), value, False)
        js.JS_FreeValue(self.context, value)
        if not pointer:
            raise Thrown
        text = ctypes.string_at(pointer, length.value)
        js.JS_FreeCString(self.context, pointer)
        return text

    def call(self, name: bytes, *arguments: JsValue | bytes) -> bytes:
        """One of the port's functions, with its result as text."""
        function = js.JS_GetPropertyStr(self.context, self.port, name)
        made = {x: self.string(x) for x in arguments if isinstance(x, bytes)}
        array = (JsValue * len(arguments))(
            *(made[x] if isinstance(x, bytes) else x for x in arguments)
        )
        result = js.JS_Call(self.context, function, UNDEFINED, len(array), array)
        for value in (function, *made.values()):
            js.JS_FreeValue(self.context, value)
        return self.take_text(checked(result))

    def was_full(self, memory: int) -> bool:
        """The collector's threshold follows the heap up, and stays when an exception empties it."""
        return bool(js.JS_GetGCThreshold(self.runtime) >= 0.9 * memory)

    def call_parent(self) -> float:
        """Send `text` and `data`, and put the answer in their place. 0 means out of memory."""
        data, length = js.JS_GetPropertyStr(self.context, self.port, b"data"), c_size_t()
        try:
            text = self.take_text(js.JS_GetPropertyStr(self.context, self.port, b"text"))
            address = data.tag == c.TAG_OBJECT and js.JS_GetUint8Array(self.context, length, data)
            view = (ctypes.c_char * length.value).from_address(address) if address else b""
            frames.send(sys.stdout.buffer, text, view)
            text, raw = frames.receive(sys.stdin.buffer)
            js.JS_SetPropertyStr(self.context, self.port, b"text", self.string(text))
            buffer = checked(js.JS_NewArrayBufferCopy(self.context, raw, len(raw)))
            js.JS_SetPropertyStr(self.context, self.port, b"data", buffer)
        except Thrown:
            return 0
        finally:
            js.JS_FreeValue(self.context, data)
        return 1

    def resolve_module(self, context: int, base: bytes, name: bytes, _: None) -> object:
        try:
            return js.js_strdup(context, self.call(b"resolveModule", name, base))
        except Thrown:
            return None

    def load_module(self, context: int, url: bytes, _: None) -> object:
        try:
            source = self.call(b"readModule", url)
            module = self.evaluate(source, url, c.EVAL_MODULE | c.COMPILE_ONLY)
            meta = checked(js.JS_GetImportMeta(context, module.pointer))
            js.JS_SetPropertyStr(context, meta, b"url", self.string(url))
            return module.pointer
        except Thrown:
            return None

    def track_rejection(
        self, _: int, promise: JsValue, why: JsValue, handled: bool, __: None
    ) -> None:
        try:
            self.call(b"onHandled" if handled else b"onRejected", promise, why)
        except Thrown:
            self.lost_a_rejection = True

    def run_script(self, source: bytes, name: bytes, flags: int) -> bytes:
        """When only compiling, gives the description of a syntax error."""
        try:
            js.JS_FreeValue(self.context, self.evaluate(source, name, flags))
            return b""
        except Thrown:
            return self.call(
                b"describe" if flags else b"onThrown", js.JS_GetException(self.context)
            )

    def run_tasks(self) -> None:
        while True:
            while state := js.JS_ExecutePendingJob(self.runtime, c_void_p()):
                if state < 0:
                    self.call(b"onThrown", js.JS_GetException(self.context))
            if self.lost_a_rejection:
                raise Thrown
            milliseconds = float(self.call(b"nextTask"))
            if milliseconds == math.inf:
                # In a full heap quickjs drops jobs without a word, so that none seem to be left.
                js.JS_FreeValue(self.context, self.string(bytes(1 << 16)))
                return
            if milliseconds:
                time.sleep(milliseconds / 1000)


def serve(seconds: float, memory: int) -> None:
    signal.alarm(math.ceil(seconds))
    interpreter = Interpreter(memory)
    while True:
        source, name, *only_compile = json.loads(frames.receive(sys.stdin.buffer)[0])
        answer = ["value", ""]
        try:
            if source is None:
                interpreter.run_tasks()
            else:
                flags = c.COMPILE_ONLY if only_compile else c.EVAL_SCRIPT
                text = interpreter.run_script(source.encode(), name.encode(), flags)
                answer[1] = text.decode(errors="replace")
        except Thrown:  # The port's functions catch everything else.
            answer = ["error", "InternalError: out of memory"]
        frames.send(sys.stdout.buffer, json.dumps(answer).encode())


if __name__ == "__main__":
    serve(float(sys.argv[1]), int(sys.argv[2]))
