"""ML and MLContext."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from threading import Lock
from typing import Any, Literal, TypeVar, overload
from weakref import WeakSet

import numpy as np

from webnn_py.api.graph import MLGraph
from webnn_py.api.tensor import MLTensor, contents
from webnn_py.builder.calls import Call
from webnn_py.builder.data import Data, as_array, copy_constant, describe, write_into
from webnn_py.devices import open_device
from webnn_py.devices.device import Device, Executable
from webnn_py.devices.gpu import real_gpu
from webnn_py.errors import DestroyedTensorError, InvalidStateError, ValidationError
from webnn_py.graph.data_types import NDArray
from webnn_py.graph.descriptors import Descriptor
from webnn_py.graph.nodes import Graph, as_built
from webnn_py.kernels.primitives import Array
from webnn_py.operators.arguments import refuse, to_bool, to_choice, to_string

Resource = TypeVar("Resource", MLTensor, MLGraph)


@dataclass(frozen=True)
class MLContextLostInfo:
    message: str


class MLContext:
    """A device, with the tensors and graphs on it. Made by `ml.create_context`."""

    def __init__(self, device: Device, extended: bool = False) -> None:
        self._device = device
        self._extended = extended
        self._storage = device.storage
        self._lost: MLContextLostInfo | None = None
        self._resources: WeakSet[MLTensor | MLGraph] = WeakSet()
        self._resources_lock = Lock()

    @property
    def accelerated(self) -> bool:
        """True only on a real GPU."""
        return self._device.accelerated

    @property
    def device(self) -> str:
        """What really runs this context's graphs, in words."""
        return self._device.description

    @property
    def lost(self) -> MLContextLostInfo | None:
        """None while the context works; afterwards, something whose `message` says why not."""
        return self._lost

    def op_support_limits(self) -> dict[str, Any]:
        """The specification's MLOpSupportLimits, with its own camelCase keys."""
        return self._device.limits.to_dict(self._extended)

    def destroy(self) -> None:
        """Lose the context, and destroy its tensors and graphs."""
        with self._resources_lock:
            self._lost = MLContextLostInfo("destroy() was called")
            for resource in self._resources:
                resource.destroy()

    def create_tensor(
        self,
        shape: Sequence[int],
        data_type: str,
        *,
        readable: bool = False,
        writable: bool = False,
    ) -> MLTensor:
        """A tensor of zeros."""
        with self._call("create_tensor"):
            descriptor = describe("the tensor", shape, data_type, self._extended)
            readable, writable = to_bool("readable", readable), to_bool("writable", writable)
            zeros = self._storage.zeros(descriptor)
            return self._own(
                MLTensor(self, descriptor, zeros, readable=readable, writable=writable)
            )

    def create_constant_tensor(
        self, data: Data, *, shape: Sequence[int] | None = None, data_type: str | None = None
    ) -> MLTensor:
        """A copy of the data for `MLGraphBuilder.constant`, which several graphs can share."""
        with self._call("create_constant_tensor"):
            descriptor, array = copy_constant(data, shape, data_type, self._extended)
            return self._own(MLTensor(self, descriptor, array, constant=True))

    def write_tensor(self, tensor: MLTensor, input_data: Data) -> None:
        """Copy an array of the tensor's type, or its raw bytes, into a writable tensor."""
        with self._call("write_tensor"):
            contents("tensor", tensor, self, DestroyedTensorError)
            if not tensor.writable:
                raise ValidationError("tensor must have been created with writable=True")
            array = as_array("input_data", input_data, tensor._descriptor)
            tensor._replace(self._storage.upload(array.copy(), tensor.data_type))

    @overload
    def read_tensor(self, tensor: MLTensor) -> NDArray: ...
    @overload
    def read_tensor(self, tensor: MLTensor, output_data: Data) -> None: ...
    def read_tensor(self, tensor: MLTensor, output_data: Data | None = None) -> NDArray | None:
        """Copy a readable tensor to a new array, or into `output_data`."""
        with self._call("read_tensor"):
            held = contents("tensor", tensor, self, DestroyedTensorError)
            if not tensor.readable:
                raise ValidationError("tensor must have been created with readable=True")
            array = self._storage.download(held, tensor.data_type)
            if output_data is None:
                return array
            write_into("output_data", output_data, array, tensor._descriptor)
            return None

    def dispatch(
        self, graph: MLGraph, inputs: Mapping[str, MLTensor], outputs: Mapping[str, MLTensor]
    ) -> None:
        """Run the graph from tensors to tensors. Nothing leaves the device."""
        with self._call("dispatch"):
            executable = self._executable_of(graph)
            arrays = self._bound_arrays("input", inputs, graph._inputs)
            self._bound_arrays("output", outputs, graph._outputs)
            if len({*inputs.values(), *outputs.values()}) != len(inputs) + len(outputs):
                raise ValidationError("one tensor must not be given for two inputs or outputs")
            for name, array in zip(graph._outputs, executable.run(arrays), strict=True):
                outputs[name]._replace(array)

    def compute(self, graph: MLGraph, inputs: Mapping[str, Data]) -> dict[str, NDArray]:
        """Run the graph from numpy arrays to new numpy arrays."""
        with self._call("compute"):
            executable, storage = self._executable_of(graph), self._storage
            if absent := graph._alive()[0].absent:
                inputs = without_absent(inputs, absent)
            arrays = [
                storage.upload(array, graph._inputs[name].data_type)
                for name, array in check_inputs(inputs, graph._inputs).items()
            ]
            results = zip(graph._outputs.items(), executable.run(arrays), strict=True)
            return {name: storage.download(x, output.data_type) for (name, output), x in results}

    def _call(self, name: str) -> Call:
        if self._lost:
            raise InvalidStateError(f"{name}: the context is lost: {self._lost.message}")
        return Call(name, "", self._storage.failures)

    def _own(self, resource: Resource) -> Resource:
        with self._resources_lock:
            if self._lost:  # Another thread destroyed the context during this call.
                raise InvalidStateError(f"the context is lost: {self._lost.message}")
            self._resources.add(resource)
        return resource

    def _executable_of(self, graph: MLGraph) -> Executable:
        if not isinstance(graph, MLGraph):
            raise refuse("graph", "an MLGraph", graph)
        if graph._context is not self:
            raise ValidationError("graph belongs to another context")
        return graph._alive()[1]

    def _bound_arrays(
        self, role: str, tensors: Mapping[str, MLTensor], wanted: Mapping[str, Descriptor]
    ) -> list[Array]:
        _check_names(role, tensors, wanted)
        arrays = []
        for name, descriptor in wanted.items():
            tensor, place = tensors[name], f"{role} {name!r}"
            arrays.append(contents(place, tensor, self))
            if tensor._constant:
                raise ValidationError(f"{place} must not be a constant tensor")
            if tensor._descriptor != descriptor:
                raise ValidationError(f"{place} must be {descriptor}, not {tensor._descriptor}")
        return arrays


def device_of(context: MLContext) -> Device:
    return context._device


def is_extended(context: MLContext) -> bool:
    return context._extended


def build_on(context: MLContext, source: Graph) -> MLGraph:
    """Compile a graph that is within the context's limits."""
    with context._call("build"):
        return context._own(MLGraph(context, context._device, as_built(source)))


def check_inputs(
    inputs: Mapping[str, Data], wanted: Mapping[str, Descriptor]
) -> dict[str, NDArray]:
    """The arrays for a graph's inputs, in its order. A uint8 array is not taken for raw bytes."""
    _check_names("input", inputs, wanted)
    return {
        name: as_array(
            f"input {name!r}",
            inputs[name],
            descriptor,
            may_be_raw=not isinstance(inputs[name], np.ndarray),
        )
        for name, descriptor in wanted.items()
    }


def without_absent(
    given: Mapping[str, Data], absent: Mapping[str, NDArray | None]
) -> Mapping[str, Data]:
    """Without the arrays for a model's inputs that its graph has no use for."""
    if not isinstance(given, Mapping):
        return given
    for name, baked in absent.items():
        if baked is not None and name in given and not np.array_equal(given[name], baked):
            raise ValidationError(f"input {name!r} must keep the value that was baked in for it")
    return {name: x for name, x in given.items() if name not in absent}


def _check_names(role: str, given: Mapping[str, object], wanted: Mapping[str, object]) -> None:
    if type(given) is not dict and not isinstance(given, Mapping):
        raise refuse(f"{role}s", "a mapping by name", given)
    if given.keys() != wanted.keys():
        faults = [f"{role} {name!r} is missing" for name in wanted if name not in given]
        faults += [f"there is no {role} {name!r}" for name in given if name not in wanted]
        raise ValidationError(f"{', '.join(faults)}; the graph's {role}s are {list(wanted)}")


class ML:
    """The specification's `navigator.ml`."""

    def create_context(
        self,
        *,
        device_type: str | None = None,
        power_preference: Literal["default", "high-performance", "low-power"] = "default",
        accelerated: bool = True,
        extended: bool = False,
    ) -> MLContext:
        """A context on the named device: by default `cpu`, or a real GPU for high performance.

        `extended` adds data types, empty tensors and rounding conventions that WebNN lacks.
        """
        with Call("create_context"):
            preferences = ("default", "high-performance", "low-power")
            preference = to_choice("power_preference", power_preference, preferences)
            wants_gpu = to_bool("accelerated", accelerated) and preference == "high-performance"
            if device_type is None:
                device_type = "gpu" if wants_gpu and real_gpu() else "cpu"
            device = open_device(to_string("device_type", device_type))
            return MLContext(device, to_bool("extended", extended))


ml = ML()
