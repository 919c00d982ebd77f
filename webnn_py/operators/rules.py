"""Checks and shape rules that several families of operators share."""

from collections.abc import Sequence
from itertools import zip_longest

from webnn_py.errors import ValidationError
from webnn_py.graph.descriptors import Descriptor, Shape


def check_length(name: str, values: Sequence[object], length: int) -> None:
    if len(values) != length:
        raise ValidationError(f"{name} must have {length} items, but is {list(values)}")


def check_positive(name: str, values: Sequence[float], length: int) -> None:
    check_length(name, values, length)
    if any(value <= 0 for value in values):
        raise ValidationError(f"each of {name} must be greater than 0, but it is {list(values)}")


def check_axis(axis: int, input: Descriptor) -> None:
    if axis >= input.rank:
        raise ValidationError(f"axis must be less than the input's rank {input.rank}, not {axis}")


def check_axes(name: str, axes: Sequence[int], input: Descriptor) -> None:
    if any(axis >= input.rank for axis in axes):
        raise ValidationError(
            f"each of {name} must be less than the input's rank {input.rank}, "
            f"but it is {list(axes)}"
        )
    if len(set(axes)) != len(axes):
        raise ValidationError(f"{name} must not repeat an axis, but is {list(axes)}")


def check_shape(name: str, operand: Descriptor | None, shape: Sequence[int]) -> None:
    """Check the shape of an operand, if it was given."""
    if operand is not None and operand.shape != tuple(shape):
        raise ValidationError(f"{name} must have shape {list(shape)}, not {list(operand.shape)}")


def broadcast(**shapes: Shape) -> Shape:
    """The shape that all the named shapes stretch to."""
    result = []
    for sizes in zip_longest(*(reversed(shape) for shape in shapes.values()), fillvalue=1):
        stretched = set(sizes) - {1}
        if len(stretched) > 1:
            listed = " and ".join(f"{name} {list(shape)}" for name, shape in shapes.items())
            raise ValidationError(f"the shapes of {listed} must be broadcastable to each other")
        result.append(stretched.pop() if stretched else 1)
    return tuple(reversed(result))


def check_stretches_to(name: str, shape: Shape, target: Sequence[int]) -> None:
    pairs = zip(reversed(shape), reversed(target), strict=False)
    if len(shape) > len(target) or any(size not in (1, wanted) for size, wanted in pairs):
        raise ValidationError(
            f"the shape {list(shape)} of {name} must be broadcastable to {list(target)}"
        )


def with_size(shape: Shape, axis: int, size: int) -> Shape:
    return (*shape[:axis], size, *shape[axis + 1 :])
