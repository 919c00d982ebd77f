"""Gathers and scatters."""

from .graphs import case, operator
from .movement import counting
from .scalars import EVERY_TYPE, limits
from .tensors import awkward, column, constant, positions, put, rows, tabulate, tensor


def _clamped(index, size):
    return min(max(index, -size), size - 1) % size


def _element_place(x, indices, axis, at):
    return tuple(put(at, axis, _clamped(indices[at], x.shape[axis])))


def _slice_place(x, indices, at):
    *outer, depth = indices.shape
    head = [_clamped(indices[*at[: len(outer)], axis], x.shape[axis]) for axis in range(depth)]
    return (*head, *at[len(outer) :])


def _scatter(x, updates, place):
    # Later updates replace earlier ones.
    written = {place(at): updates[at] for at in positions(updates.shape)}
    return tabulate(x.data_type, x.shape, lambda at: written.get(at, x[at]))


@operator("gather")
def gather(x, indices, axis=0):
    end = axis + len(indices.shape)

    def element(at):
        return x[*at[:axis], _clamped(indices[at[axis:end]], x.shape[axis]), *at[end:]]

    return tabulate(x.data_type, x.shape[:axis] + indices.shape + x.shape[axis + 1 :], element)


@operator("gatherElements")
def gather_elements(x, indices, axis=0):
    return tabulate(x.data_type, indices.shape, lambda at: x[_element_place(x, indices, axis, at)])


@operator("gatherND")
def gather_nd(x, indices):
    shape = indices.shape[:-1] + x.shape[indices.shape[-1] :]
    return tabulate(x.data_type, shape, lambda at: x[_slice_place(x, indices, at)])


@operator("scatterElements")
def scatter_elements(x, indices, updates, axis=0):
    return _scatter(x, updates, lambda at: _element_place(x, indices, axis, at))


@operator("scatterND")
def scatter_nd(x, indices, updates):
    return _scatter(x, updates, lambda at: _slice_place(x, indices, at))


def cases():
    for data_type in EVERY_TYPE:
        x, updates = awkward(data_type, [6], start=5), awkward(data_type, [3], start=1)
        yield from _every_operator("extremes", x, tensor("int32", [4, 0, 2]), updates)
    x = counting([5])
    for index_type in ("int32", "uint32", "int64"):
        low, high = limits(index_type)
        indices = tensor(index_type, [high, -2 if low else 3, low])
        updates = tensor("float32", [10, 20, 30])
        yield from _every_operator(f"{index_type} indices clamp", x, indices, updates)
    indices = constant(tensor("int64", [2**32 + 1, -6, -4]))
    yield from _every_operator("constant indices clamp", x, indices, updates)
    indices, updates = tensor("int32", [1, 4, 1, -4, 9, 0]), tensor("float32", range(10, 16))
    yield from _every_operator("repeated indices", x, indices, updates)
    yield from _higher_ranks()


def _every_operator(note, x, indices, updates):
    nested = column(indices.data_type, indices.data)
    nested = constant(nested) if indices.constant else nested
    yield case("gather", note, input=x, indices=indices)
    yield case("gatherElements", note, input=x, indices=indices)
    yield case("gatherND", note, input=x, indices=nested)
    yield case("scatterElements", note, input=x, indices=indices, updates=updates)
    yield case("scatterND", note, input=x, indices=nested, updates=updates)


def _higher_ranks():
    x = counting([2, 3, 4])
    for axis in range(3):
        note, options = f"axis {axis}", {"axis": axis}
        yield case("gather", note, options, input=x, indices=rows("int32", [1, -1], [0, 5]))
        shape = put(x.shape, axis, 2)
        indices = tabulate("int32", shape, lambda at: (sum(at) + at[2] * at[1]) % 5 - 2)
        yield case("gatherElements", note, options, input=x, indices=indices)
        updates = tensor("float32", [-value for value in counting(shape).data], shape)
        yield case("scatterElements", note, options, input=x, indices=indices, updates=updates)
    scalar = tensor("int32", [1], [])
    yield case("gather", "scalar index", {"axis": 1}, input=x, indices=scalar)
    yield case("gather", "scalar result", input=counting([3]), indices=scalar)
    nested = {
        "one element": (tensor("int32", [1, -2, 3]), []),
        "rows, each axis clamped on its own": (rows("int32", [9, 1], [-9, 9], [0, -3]), [3, 4]),
        "3D indices": (tensor("uint32", [1, 2, 0, 0, 1, 3], [2, 1, 3]), [2, 1]),
    }
    for note, (indices, shape) in nested.items():
        yield case("gatherND", note, input=x, indices=indices)
        updates = tensor("float32", [-value for value in counting(shape).data], shape)
        yield case("scatterND", note, input=x, indices=indices, updates=updates)
