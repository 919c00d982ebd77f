"""What more shapes of SmolLM2 cost: `python -m benchmarks.sharing MODEL.onnx [DEVICE]`.

`examples/export_smollm.py` writes the model. Memory is read from Linux's /proc.
"""

import sys
import time
from pathlib import Path

import webnn_py
import webnn_py.formats.onnx.model
from benchmarks.memory import PeakMemory, resident_bytes

SHAPES = [(16, 0), (1, 63), (1, 127), (8, 255)]


def main(path, device="cpu"):
    context, weights = webnn_py.ml.create_context(device_type=device), Path(path).stat().st_size
    graphs, memory, start = [], PeakMemory(), time.perf_counter()
    model = webnn_py.Model(path)
    print(f"reading: {time.perf_counter() - start:.2f} s")
    print("seq  past  seconds  peak/weights  held/weights")
    base = None
    for seq, past in SHAPES:
        graphs.append(model.build(context, {"seq": seq, "past": past, "total": seq + past}))
        seconds, base = time.perf_counter() - start, base or resident_bytes()
        peak, held = memory.since_start() / weights, (resident_bytes() - base) / weights
        print(f"{seq:3} {past:5} {seconds:8.2f} {peak:13.2f} {held:+13.2f}")
        start = time.perf_counter()


if __name__ == "__main__":
    main(*sys.argv[1:])
