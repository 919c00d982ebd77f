"""What all kernels share: their frame, and the expression that ends in their one store.

A kernel sees each view as rows and columns: the last axis is the columns, and the rest are the
rows. Its work is a range of tasks, which threads share out.
"""

import math
from collections.abc import Callable
from typing import Any, NamedTuple, Protocol, TypeAlias

from webnn_py.backends.llvm.code import STORED, Code, Index, Item, Pointer
from webnn_py.backends.llvm.functions import FUNCTIONS
from webnn_py.backends.llvm.settings import Vectors
from webnn_py.backends.llvm.views import View, merged, views_in

# A view; a number, as `float.hex` writes it; RESULT; or a function's name and its operands.
Expression: TypeAlias = View | str | tuple[Any, ...]
# What the kernel itself has computed for an element.
RESULT = "result"
# A step's record has two numbers for each view: that of its buffer, and its offset.
_PARAMETERS = "ptr %record, ptr %buffers, i64 %first, i64 %last, i64 %thread"


class Store(NamedTuple):
    expression: Expression
    target: View


class Routine(Protocol):
    @property
    def tasks(self) -> int: ...

    @property
    def work(self) -> int:
        """In multiplications, or what takes as long."""

    def write(self, frame: "Frame", task: Item) -> None: ...


def offset_of(index: Index, shape: tuple[int, ...], strides: tuple[int, ...]) -> Any:
    """Of the element with that place in C order."""
    total: Index = 0
    runs = merged(shape, strides)
    for place, (size, stride) in reversed(list(enumerate(runs))):
        total, index = total + (index % size if place else index) * stride, index // size
    return total


class Frame(Code):
    def __init__(self, kernel: Any, vectors: Vectors) -> None:
        super().__init__()
        self.lanes = vectors.lanes
        self.thread = Item(self, "%thread", "i64")
        record = Pointer(Item(self, "%record", "ptr"), "i64")
        buffers = Pointer(Item(self, "%buffers", "ptr"), "ptr")
        self._pointers = {}
        for view in views_in(kernel):
            number, offset = (record.at(2 * view.buffer + part).load() for part in (0, 1))
            start = Pointer(buffers.at(number).load(), STORED[view.data_type])
            self._pointers[view.buffer] = start.at(offset)

    def start(self, view: View) -> Pointer:
        return self._pointers[view.buffer]

    def row(self, view: View, row: Index) -> Pointer:
        return self.start(view).at(offset_of(row, view.shape[:-1], view.strides[:-1]))

    def read(self, view: View, place: Pointer, lanes: int, stride: int = 1) -> Item:
        x = place.load(lanes, stride)
        if view.data_type == "uint8":
            x = x.to("i32", "zext")
        return x if view.data_type == "int32" else x.to("float")

    def storing(self, store: Store, row: Index) -> Callable[..., None]:
        """A function that stores some columns of a row, given their RESULT if there is one."""
        rows = {view: self.row(view, row) for view in views_in(store)}

        def finish(column: Index, lanes: int, result: Item | None = None) -> None:
            def value(part: Any) -> Item:
                if isinstance(part, View):
                    stride = part.strides[-1]
                    return self.read(part, rows[part].at(column * stride), lanes, stride)
                if isinstance(part, tuple):
                    return FUNCTIONS[part[0]](*map(value, part[1:]))
                if result and part == RESULT:
                    return result
                return self.number(float.fromhex(part), "float", lanes)

            y, stride = value(store.expression), store.target.strides[-1]
            if (place := rows[store.target].at(column * stride)).element in ("i8", "i16"):
                y = y.to("i32").to(place.element)
            place.store(y, stride)

        return finish


def source_of(kernel: Routine, vectors: Vectors) -> str:
    frame = Frame(kernel, vectors)
    first, last = (Item(frame, name, "i64") for name in ("%first", "%last"))
    frame.loop(first, last, lambda task: kernel.write(frame, task))
    return frame.text(_PARAMETERS)


def is_light(expression: Expression) -> bool:
    """Whether each of its functions is one instruction."""
    if isinstance(expression, View | str):
        return True
    return expression[0] in ("add", "mul", "at least", "at most") and all(
        map(is_light, expression[1:])
    )


def store_work(store: Store) -> int:
    """Moving an element takes about as long as 16 multiplications."""
    return 16 * math.prod(store.target.shape)


class Map(NamedTuple):
    """Only the store: element-wise functions, or a copy."""

    store: Store

    @property
    def tasks(self) -> int:
        return math.prod(self.store.target.shape[:-1]) * self._pieces

    @property
    def work(self) -> int:
        return store_work(self.store)

    @property
    def _pieces(self) -> int:
        return -(-self.store.target.shape[-1] // _PIECE)

    def write(self, frame: Frame, task: Item) -> None:
        finish, piece = frame.storing(self.store, task // self._pieces), task % self._pieces
        whole, rest = divmod(self.store.target.shape[-1], _PIECE)
        for count, sign in ((_PIECE * bool(whole), "<"), (rest, "==")):
            if count:
                with frame.when(piece.compare(sign, whole)):
                    frame.across(count, frame.lanes, lambda at, n: finish(piece * _PIECE + at, n))


# A long row is several tasks.
_PIECE = 4096
