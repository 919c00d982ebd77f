"""The process that holds a JavaScript engine. It runs as a script and imports no webnn_py.

Each line of its input is a script as a JSON string; each line of its output is the answer.
"""

import json
import sys

import quickjs


def serve(seconds: float, memory: int) -> None:
    context = quickjs.Context()
    context.set_memory_limit(memory)
    context.set_time_limit(seconds)
    for line in sys.stdin:
        try:
            value = context.eval(json.loads(line))
            answer = {"value": value if isinstance(value, str) else ""}
        except (quickjs.JSException, MemoryError, ValueError) as error:
            answer = {"error": str(error)}
        print(json.dumps(answer), flush=True)


if __name__ == "__main__":
    serve(float(sys.argv[1]), int(sys.argv[2]))
