"""Whether the ONNX file that `adapt` writes can take the original's place.

python -m benchmarks.adapted MODEL SETS --unseen FOLDER --device D [--float16]
python -m benchmarks.adapted MODEL PROMPTS --tokens 20 --device D [--float16]

The first measures errors against ONNX Runtime on the original, on sets of other sizes. The second
takes a decoder with a key cache, adds decoding steps to its prompts, and compares greedy tokens.
"""

import argparse
import os
import re
import subprocess
import sys
import tempfile
from itertools import islice
from pathlib import Path

import numpy as np
import onnx
import onnxruntime

from webnn_py import Model, ml

# It has onnxruntime-web, once `npm install` has run there.
WEB_PROJECT = Path(__file__).parents[1] / "tests" / "javascript"
COMMAND = [sys.executable, "-m", "webnn_py"]
PROMPTS_WITH_STEPS, STEPS = 2, 2


def sets_in(folder):
    return sorted(Path(folder).resolve().glob("*.npz"))


def session_of(path):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 3
    return onnxruntime.InferenceSession(path, options)


def adapt(model, folder, flags, output):
    child = subprocess.Popen([*COMMAND, "adapt", model, "--input", folder, *flags, "-o", output])
    _, status, usage = os.wait4(child.pid, 0)
    if status:
        sys.exit("adapt wrote nothing")
    print(f"adapt took {usage.ru_utime:.1f} s of user time and {usage.ru_maxrss / 1024:.0f} MiB")


def print_likeness(*paths):
    onnx.checker.check_model(paths[1], full_check=True)
    old, new = (onnx.load(path, load_external_data=False).graph for path in paths)
    names = {node.name for node in new.node}
    kept = sum(node.name in names for node in old.node) / len(old.node)
    is_same = (old.input, old.output) == (new.input, new.output)
    print(f"the interface is {'the same' if is_same else 'another'}; {kept:.1%} of the nodes stay")


def rms_error(actual, expected):
    pairs = zip(actual, expected, strict=True)
    return max(np.linalg.norm(x.astype(float) - y) / np.linalg.norm(y) for x, y in pairs)


def print_errors(original, adapted, folder, device):
    old, new = session_of(original), session_of(adapted)
    model, context = Model(adapted), ml.create_context(device_type=device)
    for path in sets_in(folder):
        inputs = dict(np.load(path))
        axes = (zip(x.shape, inputs[x.name].shape, strict=True) for x in new.get_inputs())
        sizes = {name: size for pairs in axes for name, size in pairs if isinstance(name, str)}
        expected = old.run(None, inputs)
        on_target = context.compute(model.build(context, sizes), inputs).values()
        errors = (rms_error(outputs, expected) for outputs in (on_target, new.run(None, inputs)))
        print("{}: {:.2g} on the target, {:.2g} in ONNX Runtime".format(sizes, *errors))


def greedy_steps(session, inputs):
    """Each token with the inputs that gave it. An output `present...` is the next `past...`."""
    names = [output.name for output in session.get_outputs()]
    while True:
        outputs = dict(zip(names, session.run(None, inputs), strict=True))
        token = outputs.pop("logits")[:, -1:].argmax(-1)
        yield token.item(), inputs
        inputs = {
            "input_ids": token,
            "attention_mask": np.pad(inputs["attention_mask"], [(0, 0), (0, 1)], constant_values=1),
            "position_ids": inputs["position_ids"][:, -1:] + 1,
            **{name.replace("present", "past"): x for name, x in outputs.items()},
        }


def write_with_steps(model, prompts, folder):
    """Gives the file of the last decoding step."""
    session = session_of(model)
    for place, prompt in enumerate(prompts):
        count = 1 + STEPS * (place < PROMPTS_WITH_STEPS)
        steps = islice(greedy_steps(session, dict(np.load(prompt))), count)
        for number, (_, inputs) in enumerate(steps):
            np.savez(folder / f"{place}-{number}.npz", **inputs)
    return folder / f"0-{STEPS}.npz"


def greedy_tokens(model, prompts, count):
    session = session_of(model)
    runs = (islice(greedy_steps(session, dict(np.load(prompt))), count) for prompt in prompts)
    return [[token for token, _ in steps] for steps in runs]


def print_tokens(original, adapted, prompts, count):
    old, new = (greedy_tokens(model, prompts, count) for model in (original, adapted))
    for prompt, *tokens in zip(prompts, old, new, strict=True):
        same = np.cumprod(np.equal(*tokens)).sum()
        print(f"{prompt.name}: the first {same} of {count} greedy tokens are the same")


def print_nodes_left(original, adapted, inputs):
    for title, model in (("original", original), ("adapted", adapted)):
        command = [*COMMAND, "check", model, "--via", "onnxruntime-web", "--input", inputs]
        run = subprocess.run(command, cwd=WEB_PROJECT, capture_output=True, text=True, check=False)
        lines = re.findall(r"^(?:WebAssembly:|nodes:|FAIL).*", run.stdout, re.MULTILINE)
        print(f"{title}, through onnxruntime-web: {'; '.join(lines) or run.stderr}")


def main():
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("model", type=lambda name: Path(name).resolve())
    parser.add_argument("sets")
    parser.add_argument("--device", required=True)
    parser.add_argument("--keep", type=lambda name: Path(name).resolve(), help="where to write")
    task = parser.add_mutually_exclusive_group(required=True)
    task.add_argument("--unseen")
    task.add_argument("--tokens", type=int)
    given, flags = parser.parse_known_args()
    model, sets, flags = given.model, sets_in(given.sets), ["--device", given.device, *flags]
    with tempfile.TemporaryDirectory() as name:
        adapted = given.keep or Path(name, "adapted.onnx")
        if given.tokens:
            routed = [sets[0], write_with_steps(model, sets, Path(name))]
            adapt(model, name, flags, adapted)
            print_tokens(model, adapted, sets, given.tokens)
        else:
            routed = sets_in(given.unseen)[:1]
            adapt(model, given.sets, flags, adapted)
            print_errors(model, adapted, given.unseen, given.device)
        print_likeness(model, adapted)
        for inputs in routed:
            print_nodes_left(model, adapted, inputs)


if __name__ == "__main__":
    main()
