"""A thin layer over LLVM's text: values with arithmetic, vectors, and loops."""

import struct
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple, TypeAlias

import numpy as np

STORED = {"float32": "float", "float16": "half", "int32": "i32", "int8": "i8", "uint8": "i8"}
STORED["int16"] = "i16"
_SUFFIXES = {"float": "f32", "double": "f64", "half": "f16"}
_BITS = {"half": 16, "float": 32, "double": 64, "i1": 1, "i8": 8, "i16": 16, "i32": 32, "i64": 64}
_COMPARISONS = {"<": "lt", "<=": "le", ">": "gt", ">=": "ge", "==": "eq", "!=": "ne"}

Index: TypeAlias = "Item | int"


class Item:
    """A value of the generated code. With no lanes it is a scalar."""

    def __init__(self, code: "Code", name: str, element: str, lanes: int = 0) -> None:
        self.code, self.name, self.element, self.lanes = code, name, element, lanes
        self.type = f"<{lanes} x {element}>" if lanes else element
        self.is_float = element in _SUFFIXES

    def __str__(self) -> str:
        return f"{self.type} {self.name}"

    def like(self, x: "Item | float") -> "Item":
        return x if isinstance(x, Item) else self.code.number(x, self.element, self.lanes)

    def apply(self, operation: str, other: "Item | float") -> "Item":
        text = f"{operation} {self}, {self.like(other).name}"
        return self.code.term(text, self.element, self.lanes)

    def __add__(self, other: "Item | float") -> "Item":
        return self.apply("fadd" if self.is_float else "add", other)

    def __sub__(self, other: "Item | float") -> "Item":
        return self.apply("fsub" if self.is_float else "sub", other)

    def __mul__(self, other: "Item | float") -> "Item":
        return self.apply("fmul" if self.is_float else "mul", other)

    __radd__, __rmul__ = __add__, __mul__

    def __rsub__(self, other: float) -> "Item":
        return self.like(other) - self

    def __truediv__(self, other: "Item | float") -> "Item":
        return self.apply("fdiv", other)

    def __rtruediv__(self, other: float) -> "Item":
        return self.like(other) / self

    def __floordiv__(self, other: Index) -> "Item":
        return self.apply("udiv", other)

    def __mod__(self, other: Index) -> "Item":
        return self.apply("urem", other)

    def __neg__(self) -> "Item":
        return self.code.term(f"fneg {self}", self.element, self.lanes)

    def __abs__(self) -> "Item":
        return self.call("fabs")

    def compare(self, sign: str, other: "Item | float") -> "Item":
        """As in IEEE 754, only != holds for NaN."""
        name = _COMPARISONS[sign]
        if self.is_float:
            test = f"fcmp {'u' if sign == '!=' else 'o'}{name}"
        else:
            test = f"icmp {name if sign in ('==', '!=') else 's' + name}"
        return self.code.term(f"{test} {self}, {self.like(other).name}", "i1", self.lanes)

    def __lt__(self, other: "Item | float") -> "Item":
        return self.compare("<", other)

    def __gt__(self, other: "Item | float") -> "Item":
        return self.compare(">", other)

    def choose(self, yes: "Item | float", no: "Item | float") -> "Item":
        model = next((x for x in (yes, no) if isinstance(x, Item)), None)
        model = model or self.code.number(0, "float", self.lanes)
        text = f"select {self}, {model.like(yes)}, {model.like(no)}"
        return self.code.term(text, model.element, model.lanes)

    def call(self, intrinsic: str, *others: "Item | float") -> "Item":
        suffix = f"v{self.lanes}" * bool(self.lanes) + _SUFFIXES.get(self.element, self.element)
        return self.code.intrinsic(f"{intrinsic}.{suffix}", self, self, *map(self.like, others))

    def fma(self, factor: "Item | float", addend: "Item | float") -> "Item":
        return self.call("fma", factor, addend)

    def to(self, element: str, how: str = "") -> "Item":
        """By value, with integers taken as signed, unless `how` names another conversion."""
        if element == self.element:
            return self
        if not how and self.is_float != (element in _SUFFIXES):
            how = "fptosi" if self.is_float else "sitofp"
        elif not how:
            grows = _BITS[element] > _BITS[self.element]
            how = ("trunc", "sext", "fptrunc", "fpext")[2 * self.is_float + grows]
        target = Item(self.code, "", element, self.lanes).type
        return self.code.term(f"{how} {self} to {target}", element, self.lanes)

    def spread(self, lanes: int) -> "Item":
        """A scalar in every lane."""
        one = f"<1 x {self.element}>"
        single = self.code.term(f"insertelement {one} poison, {self}, i32 0", self.element, 1)
        text = f"shufflevector {single}, {one} poison, <{lanes} x i32> zeroinitializer"
        return self.code.term(text, self.element, lanes)

    def part(self, start: int, lanes: int) -> "Item":
        places = ", ".join(f"i32 {start + lane}" for lane in range(lanes))
        text = f"shufflevector {self}, {self.type} poison, <{lanes} x i32> <{places}>"
        return self.code.term(text, self.element, lanes)

    def lane(self, index: int) -> "Item":
        return self.code.term(f"extractelement {self}, i32 {index}", self.element)


class Pointer(NamedTuple):
    """To elements of one type. Offsets and strides count elements."""

    address: Item
    element: str

    def at(self, offset: Index) -> "Pointer":
        code = self.address.code
        text = f"getelementptr {self.element}, {self.address}, {code.index(offset)}"
        return Pointer(code.term(text, "ptr"), self.element)

    def load(self, lanes: int = 0, stride: int = 1) -> Item:
        """Exactly these elements are read, and none beyond them."""
        code = self.address.code
        if lanes and not stride:
            return self.load().spread(lanes)
        x = Item(code, "poison", self.element, lanes)
        if stride == 1:
            return code.term(f"load {x.type}, {self.address}, align 1", self.element, lanes)
        for lane in range(lanes):
            text = f"insertelement {x}, {self.at(lane * stride).load()}, i32 {lane}"
            x = code.term(text, self.element, lanes)
        return x

    def store(self, x: Item, stride: int = 1) -> None:
        if stride == 1:
            return x.code.emit(f"store {x}, {self.address}, align 1")
        for lane in range(x.lanes):
            self.at(lane * stride).store(x.lane(lane))

    def prefetch(self) -> None:
        """Into the second cache. The address need not be valid."""
        code = self.address.code
        code.declared.add("declare void @llvm.prefetch.p0(ptr, i32, i32, i32)")
        code.emit(f"call void @llvm.prefetch.p0({self.address}, i32 0, i32 2, i32 1)")


class Code:
    """The body of one function."""

    def __init__(self) -> None:
        self.declared: set[str] = set()
        self._lines: list[str] = []
        self._locals: list[str] = []
        self._block = "entry"

    def text(self, parameters: str) -> str:
        # Without the attribute, LLVM would split a vector of 512 bits in two.
        head = f'define void @run({parameters}) nounwind "min-legal-vector-width"="512" {{'
        body = ["entry:", *self._locals, *self._lines, "ret void"]
        return "\n".join([*sorted(self.declared), head, *body, "}"])

    def emit(self, line: str) -> None:
        self._lines.append(line)

    def term(self, text: str, element: str, lanes: int = 0) -> Item:
        self.emit(f"%v{len(self._lines)} = {text}")
        return Item(self, f"%v{len(self._lines) - 1}", element, lanes)

    def intrinsic(self, name: str, like: Item, *arguments: Item) -> Item:
        """A call whose result has the type of `like`."""
        head = f"{like.type} @llvm.{name}"
        self.declared.add(f"declare {head}({', '.join(x.type for x in arguments)})")
        return self.term(f"call {head}({', '.join(map(str, arguments))})", like.element, like.lanes)

    def number(self, value: float, element: str, lanes: int = 0) -> Item:
        if element in _SUFFIXES:
            with np.errstate(over="ignore"):
                rounded = value if element == "double" else np.float32(value)
            name = "0x" + struct.pack(">d", rounded).hex()
        else:
            name = str(int(value))
        return Item(self, f"splat ({element} {name})" if lanes else name, element, lanes)

    def index(self, x: Index) -> Item:
        return x if isinstance(x, Item) else self.number(x, "i64")

    def local(self, count: int) -> Pointer:
        """A few floats on the stack."""
        self._locals.append(f"%local{len(self._locals)} = alloca [{count} x float], align 64")
        return Pointer(Item(self, f"%local{len(self._locals) - 1}", "ptr"), "float")

    def _enter(self, block: str) -> None:
        self.emit(f"{block}:")
        self._block = block

    def fold(
        self,
        start: Index,
        stop: Index,
        carried: Sequence[Item],
        body: Callable[[Item, list[Item]], Sequence[Item] | None],
    ) -> list[Item]:
        """A loop that runs at least once, with values that each round hands to the next."""
        name, before = f"loop{len(self._lines)}", self._block
        self.emit(f"br label %{name}")
        self._enter(name)
        first, starts = len(self._lines), [self.index(start), *carried]
        counter, *values = (self.term("", x.element, x.lanes) for x in starts)
        results = body(counter, values) or ()
        ends = [counter + 1, *results]
        for line, (old, new) in enumerate(zip(starts, ends, strict=True), first):
            sources = f"[{old.name}, %{before}], [{new.name}, %{self._block}]"
            self._lines[line] += f"phi {old.type} {sources}"
        self.emit(f"br {ends[0] < stop}, label %{name}, label %after{name}")
        self._enter(f"after{name}")
        return ends[1:]

    def loop(self, start: Index, stop: Index, body: Callable[[Item], Any]) -> None:
        """It runs at least once."""
        self.fold(start, stop, [], lambda counter, _: body(counter) and None)

    @contextmanager
    def when(self, condition: Item) -> Iterator[None]:
        name = f"if{len(self._lines)}"
        self.emit(f"br {condition}, label %{name}, label %after{name}")
        self._enter(name)
        yield
        self.emit(f"br label %after{name}")
        self._enter(f"after{name}")

    def across(self, count: int, lanes: int, body: Callable[[Index, int], Any]) -> None:
        """Calls `body(place, lanes)` for each whole vector, and then for a shorter last one."""
        if count >= lanes:
            self.loop(0, count // lanes, lambda vector: body(vector * lanes, lanes))
        if count % lanes:
            body(count - count % lanes, count % lanes)
