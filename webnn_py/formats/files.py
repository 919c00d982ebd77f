"""A model that has been read once, and from which graphs of any shape are made."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Mapping
from dataclasses import replace
from math import prod
from typing import NamedTuple

import numpy as np

from webnn_py.decompositions.narrowing import as_fed
from webnn_py.errors import NotSupportedError, ValidationError
from webnn_py.formats.target import Target
from webnn_py.graph.data_types import NDArray
from webnn_py.graph.descriptors import MAX_RANK
from webnn_py.graph.interface import Interface
from webnn_py.graph.nodes import Graph


class Declared(NamedTuple):
    """An input. A free dimension is a name, and the shape is None if even the rank is open."""

    type_name: str
    shape: tuple[int | str, ...] | None


class NeedsValues(NotSupportedError):
    """WebNN needs something at build time that depends on these inputs of the model."""

    def __init__(self, message: str, inputs: frozenset[str], is_data: bool) -> None:
        super().__init__(message)
        # Whether some of them are the model's data, and not only its controls.
        self.inputs, self.is_data = inputs, is_data


class ModelFile(ABC):
    name: str
    inputs: Mapping[str, Declared]
    state: Mapping[str, NDArray] = {}
    # The sizes of free dimensions that nothing fixes, if the file has any.
    default_sizes: Mapping[str, int] = {}
    # Its interface but for the edges, which depend on the sizes.
    metadata = Interface()
    # What a user can try if WebNN cannot express the model.
    way_out = ""

    @abstractmethod
    def translate(
        self,
        target: Target,
        shapes: Mapping[str, tuple[int, ...]],
        baked: Mapping[str, NDArray],
        offered: Collection[str] = (),
    ) -> Graph:
        """The graph keeps the model's own arrays and the baked ones, and copies none. The values
        of the inputs in `offered` can be had by raising NeedsValues."""

    def is_control(self, name: str, shape: tuple[int, ...], needed: tuple[int, ...]) -> bool:
        """Whether an input only steers the model, as a flag, a shape or a list of scales does.
        WebNN needs a tensor of the shape `needed` that is computed from it."""
        type_name, declared = self.inputs[name]
        if any(isinstance(size, str) for size in declared or ()):
            return False
        longest = 2 * MAX_RANK if len(shape) == 1 else 1  # Padding has two numbers for each axis.
        # Floats that are summed up, or picked from, are data.
        return prod(shape) <= (min(longest, prod(needed)) if "float" in type_name else longest)

    @property
    def free_dimensions(self) -> list[str]:
        sizes = (size for declared in self.inputs.values() for size in declared.shape or ())
        return list(dict.fromkeys(size for size in sizes if isinstance(size, str)))

    def graph(
        self,
        target: Target,
        sizes: Mapping[str, int],
        constants: Mapping[str, NDArray] = {},
        examples: Mapping[str, NDArray] = {},
    ) -> Graph:
        """`examples` give their shapes, and are baked in only if WebNN needs them at build time."""
        if unknown := [name for name in constants if name not in self.inputs]:
            raise ValidationError(
                f"the model has no input {unknown[0]!r}; its inputs are {list(self.inputs)}"
            )
        examples = {name: x for name, x in examples.items() if name in self.inputs}
        shapes, needed = self.shapes(sizes, {**examples, **constants}), dict(constants)
        on_data = None
        while True:
            baked = {name: self.as_declared(name, x) for name, x in needed.items()}
            try:
                graph = self.translate(target, shapes, baked, examples)
                break
            except NeedsValues as error:
                more = error.inputs.intersection(examples).difference(needed)
                if not more:  # If baking in the data did not help, the first cause is the true one.
                    raise on_data or error from None
                on_data = on_data or (error if error.is_data else None)
                needed |= {name: examples[name] for name in more}
        unused = (name for name in (*self.inputs, *self.state) if name not in graph.inputs)
        state = {
            name: as_fed(name, x, graph.inputs[name].descriptor.data_type)
            for name, x in self.state.items()
            if name in graph.inputs
        }
        return replace(graph, state=state, absent={name: baked.get(name) for name in unused})

    def as_declared(self, name: str, x: NDArray) -> NDArray:
        """A copy. Python's numbers come as int64 and float64, so those may be narrowed."""
        type_name, shape = self.inputs[name]
        if shape is not None and (
            len(shape) != x.ndim
            or any(isinstance(a, int) and a != b for a, b in zip(shape, x.shape, strict=True))
        ):
            raise ValidationError(f"{name!r} must have shape {list(shape)}, not {list(x.shape)}")
        if x.dtype.name == type_name or type_name == "object":
            return x.copy()
        if x.dtype.kind in "biu" or (x.dtype == np.float64 and "float" in type_name):
            with np.errstate(all="ignore"):
                converted = x.astype(type_name)
            if x.dtype.kind == "f" or np.array_equal(converted, x):
                return converted
        raise ValidationError(f"{name!r} must be {type_name}, not {x.dtype}")

    def shapes(
        self, stated: Mapping[str, int], arrays: Mapping[str, NDArray]
    ) -> dict[str, tuple[int, ...]]:
        free, sizes = self.free_dimensions, {**self.default_sizes, **self._sizes(stated, arrays)}
        faults = [f"the model has no free dimension {k!r}" for k in stated if k not in free]
        if missing := [name for name in free if name not in sizes]:
            flags = " ".join(f"--dim {name}=N" for name in missing)
            keywords = ", ".join(f"{name!r}: N" for name in missing)
            faults.append(f"fix its free dimensions with {flags}, or dimensions={{{keywords}}}")
        elif faults:
            faults.append(f"its free dimensions are {free}")
        if faults:
            raise ValidationError("; ".join(faults))
        shapes = {}
        for name, (_, shape) in self.inputs.items():
            if shape is None and name not in arrays:
                raise NotSupportedError(f"the model does not give the rank of its input {name!r}")
            own = arrays[name].shape if shape is None else shape
            shapes[name] = tuple(sizes[size] if isinstance(size, str) else size for size in own)
        return shapes

    def _sizes(self, stated: Mapping[str, int], arrays: Mapping[str, NDArray]) -> dict[str, int]:
        found = {name: (size, "as it was fixed") for name, size in stated.items()}
        for name, x in arrays.items():
            shape = self.inputs[name].shape or ()
            if len(shape) != x.ndim:
                if any(isinstance(size, str) and size not in stated for size in shape):
                    raise ValidationError(
                        f"input {name!r} must have shape {list(shape)}, not {list(x.shape)}"
                    )
                continue  # It may be flat, which is checked when it is fed.
            for axis, (free, size) in enumerate(zip(shape, x.shape, strict=True)):
                here = f"at axis {axis} of {name!r}"
                if isinstance(free, str) and found.setdefault(free, (size, here))[0] != size:
                    first, place = found[free]
                    raise ValidationError(
                        f"the dimension {free!r} is {first} {place}, but {size} {here}"
                    )
        return {name: size for name, (size, _) in found.items()}
