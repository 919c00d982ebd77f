"""pywebnn as a device, through its WebNN builder. It needs Python 3.12 and `pip install pywebnn`.

webnn-py fuzz --device engine:examples/pywebnn_engine.py -o findings
"""

import re

import webnn

CONTEXT = webnn.ML().create_context(accelerated=False, device_type="cpu")
limits = CONTEXT.op_support_limits


def describe():
    return f"pywebnn {webnn.__version__} with {CONTEXT.backend_info()['backend']}"


def snake(name):
    return re.sub("(?<=[a-z0-9])(?=[A-Z])", "_", name).lower().replace("where", "where_")


def options_of(node):
    """pywebnn spells padding in its own way, and has no setting for the rounding of sizes."""
    options = {snake(key): value for key, value in node.get("options", {}).items()}
    for key in options.keys() & {"alpha", "beta", "epsilon", "value", "min_value", "max_value"}:
        options[key] = float(options[key])  # It may be "Infinity".
    if options.get("output_shape_rounding") == "floor":
        del options["output_shape_rounding"]
    if "padding" in options:  # The order is WebNN's, whatever pywebnn's docstrings say.
        options["pads"] = options.pop("padding")
    if "ending_padding" in options:
        options["padding"] = options.pop("beginning_padding") + options.pop("ending_padding")
    return options


def build(graph, constants):
    builder = CONTEXT.create_graph_builder()
    made = {x["id"]: builder.input(x["name"], x["shape"], x["dataType"]) for x in graph["inputs"]}
    for x in graph["constants"]:
        made[x["id"]] = builder.constant(constants[x["id"]], x["shape"], x["dataType"])
    for node in graph["nodes"]:
        arguments, options = [], options_of(node)
        for key, ids in node["operands"].items():
            operand = [made[one] for one in ids] if isinstance(ids, list) else made[ids]
            if key in ("bias", "c", "scale", "zeroPoint"):
                options[snake(key)] = operand
            else:
                arguments.append(operand)
        result = getattr(builder, snake(node["operator"]))(*arguments, **options)
        results = result if isinstance(result, list) else [result]
        made.update(zip(node["outputs"], results, strict=False))
    built = builder.build({y["name"]: made[y["id"]] for y in graph["outputs"]})
    types = {y["name"]: y["dataType"] for y in graph["outputs"]}  # compute gives only float64.
    return lambda inputs: {k: y.astype(types[k]) for k, y in CONTEXT.compute(built, inputs).items()}
