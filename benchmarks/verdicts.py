"""Time and peak memory of `compare` on one device, against the number of sets of inputs.

python -m benchmarks.verdicts MODEL FOLDER_OF_NPZ [--dim NAME=N]...
"""

import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path


def measure(model, sets, flags):
    """Seconds and MiB of the whole command, loading included."""
    with tempfile.TemporaryDirectory() as folder:
        for number, path in enumerate(sets):
            shutil.copy(path, Path(folder, f"{number}.npz"))
        command = [sys.executable, "-m", "webnn_py", "compare", model, "--input", folder]
        started = time.perf_counter()
        child = subprocess.Popen(
            [*command, "--device", "npu:float16", *flags], stdout=subprocess.DEVNULL
        )
        _, status, usage = os.wait4(child.pid, 0)
    if os.waitstatus_to_exitcode(status) > 1:
        sys.exit("the comparison did not run")
    return time.perf_counter() - started, usage.ru_maxrss / 1024


if __name__ == "__main__":
    model, folder, *flags = sys.argv[1:]
    files = sorted(Path(folder).glob("*.npz"))
    for count in (1, 2, 4, 8):
        seconds, memory = measure(model, (files * count)[:count], flags)
        print(f"{count} sets: {seconds:.1f} s, {memory:.0f} MiB", flush=True)
