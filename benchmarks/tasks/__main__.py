"""The default verdict beside each model's own task: `python -m benchmarks.tasks FOLDER [MODEL]...`.

pip install ".[all]" transformers piper-tts scikit-image scikit-learn

FOLDER keeps each model's export, inputs and results. Delete a `trials.json` to measure it again.
"""

import argparse
import json
from pathlib import Path

import numpy as np

from benchmarks.tasks.models import TASKS, export
from benchmarks.tasks.trials import HEALTHY, TOLERATED, Trial, trials


def input_sets(task, folder):
    if not folder.exists():
        arrays = task.inputs()
        folder.mkdir(parents=True)
        for start in range(0, len(next(iter(arrays.values()))), task.batch):
            batch = {name: x[start : start + task.batch] for name, x in arrays.items()}
            np.savez(folder / f"{start:02}.npz", **batch)
    return [dict(np.load(path)) for path in sorted(folder.glob("*.npz"))]


def measured(task, folder):
    model, results = folder / "model.onnx", folder / "trials.json"
    if not results.exists():
        sets = input_sets(task, folder / "inputs")
        if not model.exists():
            export(task, sets[0], model)
        results.write_text(
            json.dumps([x._asdict() for x in trials(model, sets, task.read_answers)])
        )
    return [Trial(**fields) for fields in json.loads(results.read_text())]


def cell(trial):
    text = f"{'pass' if trial.passes else 'fail'} {trial.error:.2g} ({trial.changed})"
    return f"**{text}**" if trial.is_miss else text


def print_row(*cells):
    print("|", " | ".join(cells), "|", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("models", nargs="*", default=list(TASKS), help=", ".join(TASKS))
    arguments = parser.parse_args()
    if unknown := [name for name in arguments.models if name not in TASKS]:
        parser.error(f"there is no model {unknown[0]!r}; the models are {', '.join(TASKS)}")

    print("Each cell has the verdict, the error and the answers that changed. Misses are bold.\n")
    done = []
    for name in arguments.models:
        row = measured(TASKS[name], arguments.folder / name)
        if not done:
            print_row("Model", "Answers", *(trial.name for trial in row))
            print_row(*["---"] * (2 + len(row)))
        print_row(name, f"{row[0].answers} {TASKS[name].unit}", *map(cell, row))
        done += row
    harmed = [trial.passes for trial in done if trial.is_harmed]
    healthy = [not trial.passes for trial in done if trial.is_healthy]
    print(f"\nOver {TOLERATED:.0%} of the answers changed: {sum(harmed)} of {len(harmed)} pass.")
    print(f"None changed on {HEALTHY}: {sum(healthy)} of {len(healthy)} fail.")


if __name__ == "__main__":
    main()
