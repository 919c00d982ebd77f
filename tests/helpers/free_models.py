"""Seeded random ONNX models with free dimensions, and inputs for them at any size."""

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

WIDTH, WORDS = 16, 50


class FreeModel:
    """Blocks that each take and give [batch, length, WIDTH]. `inputs` draws a set."""

    def __init__(self, seed):
        self.random = np.random.default_rng(seed)
        self.opset = self._choice([11, 13, 14, 17, 18, 21])
        self._nodes, self._constants, self._functions = [], [], []
        self._declared, self._drawers, self._count = {}, {}, 0
        self._has_names = self.random.random() < 0.8
        h = self._choice([self._embedding, self._features])()
        blocks = [
            *(self._attention, self._rms_norm, self._layer_norm, self._feed_forward),
            *(self._large_squares, self._gate, self._function, self._branches, self._heads),
        ]
        self.blocks = [self._choice(blocks) for _ in range(self.random.integers(1, 4))]
        for block in self.blocks:
            h = block(h)
        self.proto = self._finished(h)

    def inputs(self, batch, length):
        return {name: draw(batch, length) for name, draw in self._drawers.items()}

    def save(self, path):
        copy = onnx.ModelProto()
        copy.CopyFrom(self.proto)
        onnx.save(copy, path, save_as_external_data=self.is_external, location="weights.bin")

    def _choice(self, items):
        return items[self.random.integers(len(items))]

    def _name(self, kind):
        self._count += 1
        return f"{kind}_{self._count}"

    def _node(self, op_type, *inputs, **attributes):
        output = self._name("t")
        name = self._name(op_type) if self._has_names else None
        inputs = [x if isinstance(x, str) else self._constant(x) for x in inputs]
        self._nodes.append(helper.make_node(op_type, inputs, [output], name, **attributes))
        return output

    def _constant(self, x):
        array = np.asarray(x)
        array = array.astype(np.float32) if array.dtype == np.float64 else array
        self._constants.append(numpy_helper.from_array(array, name := self._name("c")))
        return name

    def _input(self, name, element, shape, draw):
        self._declared[name] = helper.make_tensor_value_info(name, element, shape)
        self._drawers[name] = draw
        return name

    def _weights(self, gain=1.0, rows=WIDTH):
        return self.random.normal(size=(rows, WIDTH)) * gain / np.sqrt(WIDTH)

    def _along(self, op_type, x, axes, since):
        """Axes became an input in a later opset."""
        if self.opset < since:
            return self._node(op_type, x, axes=axes)
        return self._node(op_type, x, np.int64(axes))

    def _mean(self, x):
        return self._along("ReduceMean", x, [-1], 18)

    def _embedding(self):
        def draw(*sizes):
            return self.random.integers(0, WORDS, sizes)

        ids = self._input("ids", TensorProto.INT64, ["batch", "length"], draw)
        return self._node("Gather", self._weights(4.0, WORDS), ids)

    def _features(self):
        def draw(*sizes):
            return self.random.uniform(-2, 2, (*sizes, WIDTH)).astype(np.float32)

        return self._input("x", TensorProto.FLOAT, ["batch", "length", WIDTH], draw)

    def _kept(self):
        """As bool. Each row keeps its first place."""
        if "keep" not in self._declared:
            element = self._choice([TensorProto.BOOL, TensorProto.INT64])

            def draw(batch, length):
                counts = self.random.integers(1, length + 1, (batch, 1))
                return (np.arange(length) < counts).astype(helper.tensor_dtype_to_np_dtype(element))

            self._input("keep", element, ["batch", "length"], draw)
        return self._node("Cast", "keep", to=TensorProto.BOOL)

    def _attention(self, h):
        q, k = (self._node("MatMul", h, self._weights(0.5)) for _ in "qk")
        scores = self._node("MatMul", q, self._node("Transpose", k, perm=[0, 2, 1]))
        kept = self._along("Unsqueeze", self._kept(), [1], 13)
        fill = self._choice([-1e9, -1e4, float(np.finfo(np.float32).min)])
        if self.random.random() < 0.5:
            scores = self._node("Where", kept, scores, fill)
        else:
            hidden = self._node("Sub", 1.0, self._node("Cast", kept, to=TensorProto.FLOAT))
            scores = self._node("Add", scores, self._node("Mul", hidden, fill))
        return self._node("Add", h, self._node("MatMul", self._node("Softmax", scores, axis=2), h))

    def _rms_norm(self, h):
        squares = (
            self._node("Mul", h, h) if self.random.random() < 0.5 else self._node("Pow", h, 2.0)
        )
        total = self._node("Add", self._mean(squares), self._choice([1e-12, 1e-6]))
        return self._node("Div", h, self._node("Sqrt", total))

    def _layer_norm(self, h):
        gains, offsets = self.random.uniform(0.5, 1.5, WIDTH), self.random.normal(size=WIDTH) / 4
        if self.opset >= 17 and self.random.random() < 0.5:
            return self._node("LayerNormalization", h, gains, offsets, epsilon=1e-12)
        normal = self._rms_norm(self._node("Sub", h, self._mean(h)))
        return self._node("Add", self._node("Mul", normal, gains), offsets)

    def _feed_forward(self, h):
        x = self._node("Add", self._node("MatMul", h, self._weights()), self._weights()[0])
        if self.random.random() < 0.5:
            x = self._node(self._choice(["Relu", "Tanh"]), x)
        else:
            share = self._node("Add", self._node("Erf", self._node("Div", x, np.sqrt(2))), 1.0)
            x = self._node("Mul", self._node("Mul", x, share), 0.5)
        return self._node("Add", h, self._node("MatMul", x, self._weights()))

    def _large_squares(self, h):
        large = self._node("MatMul", h, self._weights(self._choice([300.0, 5000.0, 1e5])))
        return self._choice([self._rms_norm, self._layer_norm])(large)

    def _gate(self, h):
        return self._node("Where", self._along("Unsqueeze", self._kept(), [2], 13), h, 0.5)

    def _heads(self, h):
        """With shapes that are computed from the free dimensions."""
        leading = self._node("Slice", self._node("Shape", h), np.int64([0]), np.int64([2]))
        split = self._node("Reshape", h, self._node("Concat", leading, np.int64([2, -1]), axis=0))
        normal = self._rms_norm(self._node("Mul", split, self._choice([1.0, 1000.0])))
        return self._node("Reshape", normal, self._node("Shape", h))

    def _function(self, h):
        """Called twice, on values of different sizes."""
        outer, self._nodes, known = self._nodes, [], len(self._constants)
        result, name = self._rms_norm("operand"), self._name("Norm")
        values = [
            helper.make_node("Constant", [], [c.name], value=c) for c in self._constants[known:]
        ]
        opsets = [helper.make_opsetid("", self.opset)]
        self._functions.append(
            helper.make_function("local", name, ["operand"], [result], values + self._nodes, opsets)
        )
        self._nodes, self._constants = outer, self._constants[:known]
        large = self._node("MatMul", self._node(name, h, domain="local"), self._weights(2000.0))
        return self._node(name, large, domain="local")

    def _branches(self, h):
        """The input that chooses is always true, as for a merged decoder's later steps."""
        self._input("choice", TensorProto.BOOL, [1], lambda *_: np.array([True]))
        outer, bodies = self._nodes, []
        for block in (self._large_squares, self._feed_forward):
            self._nodes = []
            result = helper.make_tensor_value_info(block(h), TensorProto.FLOAT, None)
            bodies.append(helper.make_graph(self._nodes, self._name("body"), [], [result]))
        self._nodes = outer
        return self._node("If", "choice", then_branch=bodies[0], else_branch=bodies[1])

    def _finished(self, h):
        info, shape = helper.make_tensor_value_info, ["batch", "length", WIDTH]
        outputs = [info(self._node("MatMul", h, self._weights()), TensorProto.FLOAT, shape)]
        if self.random.random() < 0.3:
            hidden = self._node("Not", self._kept())
            outputs.insert(0, info(hidden, TensorProto.BOOL, shape[:2]))
        if self.random.random() < 0.3:
            self._input("unused", TensorProto.INT64, shape[:2], lambda *s: np.zeros(s, np.int64))
        self.is_external = self.random.random() < 0.25
        inputs = [self._declared[name] for name in self.random.permutation(list(self._declared))]
        graph = helper.make_graph(self._nodes, "random", inputs, outputs, self._constants)
        opsets = [helper.make_opsetid("", self.opset)]
        opsets += [helper.make_opsetid("local", 1)] * bool(self._functions)
        model = helper.make_model(
            graph, opset_imports=opsets, functions=self._functions, ir_version=10
        )
        helper.set_model_props(model, {"licence": "none"})
        return model
