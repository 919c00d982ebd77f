"""A metric that the user wrote."""

import math
import sys
import traceback
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from numbers import Real
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np

from webnn_py.errors import ValidationError
from webnn_py.files import read_text, suggestion
from webnn_py.graph.data_types import NDArray

# One minus a cosine may come out this far below zero.
_ROUNDING = 1e-5


@dataclass(frozen=True)
class UserMetric:
    name: str
    function: Callable[..., Any]

    @classmethod
    def read(cls, text: str) -> "UserMetric":
        """From FILE.py:FUNCTION. As in a script, the file may import its neighbours."""
        file, _, name = text.rpartition(":")
        path = Path(file).expanduser()
        source = read_text(path)
        module = sys.modules[f"webnn_metric_{path.stem}"] = ModuleType(f"webnn_metric_{path.stem}")
        module.__file__ = str(path)
        if (folder := str(path.resolve().parent)) not in sys.path:
            sys.path.append(folder)
        with _as_theirs(text):
            exec(compile(source, path, "exec", dont_inherit=True), vars(module))
        if not callable(function := getattr(module, name, None)):
            hint = suggestion(name, [key for key, x in vars(module).items() if callable(x)])
            raise ValidationError(f"{path} has no function {name!r}{hint}")
        return cls(text, function)

    def __call__(self, *mappings: Mapping[str, NDArray]) -> float:
        """It gets copies, because the arrays are needed again."""
        copies = ({name: np.array(x) for name, x in arrays.items()} for arrays in mappings)
        with _as_theirs(self.name):
            result = self.function(*copies)
        number = result.item() if math.prod(getattr(result, "shape", [0])) == 1 else result
        if not isinstance(number, Real) or (error := float(number)) < -_ROUNDING:
            raise ValidationError(
                f"your metric {self.name} must give one number that is 0 when the outputs are "
                f"perfect and larger otherwise, but gave {repr(result)[:60]}"
            )
        return math.inf if math.isnan(error) else max(error, 0.0)


@contextmanager
def _as_theirs(name: str) -> Iterator[None]:
    try:
        yield
    except (Exception, SystemExit) as error:
        frames = [f for f in traceback.extract_tb(error.__traceback__) if f.filename != __file__]
        # The last line of their own file, and not one deep in a library that it calls.
        own = [frame for frame in frames if frame.filename == frames[0].filename]
        place = f" at {own[-1].filename}, line {own[-1].lineno}" if own else ""
        raise ValidationError(
            f"your metric {name} raised {type(error).__name__}{place}: {error}"
        ) from error
