"""The functions of quickjs.h that the hosted worker uses, from the library in quickjs-ng's wheel.

Its Python module has no module loader, hides unhandled rejections and gives scripts no names.
"""

import ctypes
from ctypes import CFUNCTYPE, POINTER, c_bool, c_char_p, c_double, c_int, c_size_t, c_void_p
from importlib import import_module
from typing import Any

TAG_OBJECT, TAG_UNDEFINED, TAG_EXCEPTION = -1, 3, 6
EVAL_SCRIPT, EVAL_MODULE, COMPILE_ONLY = 0, 1, 1 << 5
# ctypes callbacks cannot return a JsValue, so the one native function is from double to double.
DOUBLE_TO_DOUBLE = 6


class JsValue(ctypes.Structure):
    _fields_ = (("pointer", c_void_p), ("tag", ctypes.c_int64))


Signal = CFUNCTYPE(c_double, c_double)
Normalizer = CFUNCTYPE(c_void_p, c_void_p, c_char_p, c_char_p, c_void_p)
Loader = CFUNCTYPE(c_void_p, c_void_p, c_char_p, c_void_p)
Tracker = CFUNCTYPE(None, c_void_p, JsValue, JsValue, c_bool, c_void_p)

# The result, then the arguments after the first, which is a runtime or a context.
_PROTOTYPES: dict[str, tuple[Any, ...]] = {
    "JS_Call": (JsValue, JsValue, JsValue, c_int, POINTER(JsValue)),
    "JS_Eval": (JsValue, c_char_p, c_size_t, c_char_p, c_int),
    "JS_ExecutePendingJob": (c_int, POINTER(c_void_p)),
    "JS_FreeCString": (None, c_void_p),
    "JS_FreeValue": (None, JsValue),
    "JS_GetException": (JsValue,),
    "JS_GetGCThreshold": (c_size_t,),
    "JS_GetImportMeta": (JsValue, c_void_p),
    "JS_GetPropertyStr": (JsValue, JsValue, c_char_p),
    "JS_GetUint8Array": (c_void_p, POINTER(c_size_t), JsValue),
    "JS_NewArrayBufferCopy": (JsValue, c_char_p, c_size_t),
    "JS_NewCFunction2": (JsValue, Signal, c_char_p, c_int, c_int, c_int),
    "JS_NewContext": (c_void_p,),
    "JS_NewStringLen": (JsValue, c_char_p, c_size_t),
    "JS_SetHostPromiseRejectionTracker": (None, Tracker, c_void_p),
    "JS_SetMemoryLimit": (None, c_size_t),
    "JS_SetModuleLoaderFunc": (None, Normalizer, Loader, c_void_p),
    "JS_SetPropertyStr": (c_int, JsValue, c_char_p, JsValue),
    "JS_ToCStringLen2": (c_void_p, POINTER(c_size_t), JsValue, c_bool),
    "js_strdup": (c_void_p, c_char_p),
}

library: Any = ctypes.PyDLL(import_module("_quickjs").__file__)
library.JS_NewRuntime.restype = c_void_p
for name, (result, *arguments) in _PROTOTYPES.items():
    function = getattr(library, name)
    function.restype, function.argtypes = result, (c_void_p, *arguments)
