"""OpenVINO as a device, through ONNX's backend interface. It needs `pip install openvino`.

webnn-py test wpt_cases --device engine:examples/openvino_engine.py
webnn-py compare model.onnx --device engine:examples/openvino_engine.py,precision=bf16
"""

import openvino

CORE = openvino.Core()


class Prepared:
    def __init__(self, model, device, precision):
        self.names = [value.name for value in model.graph.input]
        settings = {"INFERENCE_PRECISION_HINT": precision}
        network = CORE.read_model(model.SerializeToString())
        self.compiled = CORE.compile_model(network, device, settings)

    def run(self, inputs):
        # OpenVINO drops an input that it does not need.
        arrays = dict(zip(self.names, inputs, strict=True))
        feeds = {port: arrays[min(port.names & arrays.keys())] for port in self.compiled.inputs}
        return list(self.compiled(feeds).values())


def prepare(model, device="CPU", precision="f32"):
    """Left to itself, OpenVINO takes bfloat16 on processors that have it."""
    return Prepared(model, device, precision)


def describe(device="CPU", precision="f32"):
    hardware = CORE.get_property(device, "FULL_DEVICE_NAME").strip()
    return f"OpenVINO {openvino.get_version()} on {hardware}, asked for {precision}"
