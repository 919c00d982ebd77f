"""An interpreter that only evaluates scripts, through quickjs-ng's Python module."""

import json
import sys

import frames
import quickjs


def serve(seconds: float, memory: int) -> None:
    context = quickjs.Context()
    context.set_memory_limit(memory)
    context.set_time_limit(seconds)
    while True:
        source, _ = json.loads(frames.receive(sys.stdin.buffer)[0])
        try:
            value = context.eval(source)
            while context.execute_pending_job():
                pass
            answer = ["value", value if isinstance(value, str) else ""]
        except (quickjs.JSException, MemoryError, ValueError) as error:
            answer = ["error", str(error)]
        frames.send(sys.stdout.buffer, json.dumps(answer).encode())


if __name__ == "__main__":
    serve(float(sys.argv[1]), int(sys.argv[2]))
