"""Small random changes to bytes, JSON documents, protobuf messages and flatbuffer objects."""

import copy
import json
import math
import operator

import numpy as np

SMALL = [-9, -3, -2, -1, 0, 0, 1, 1, 2, 3, 4, 5, 8, 9, 17, 33, 255]
LARGE = [2**30, 2**31 - 1, 2**31, -(2**31), 2**32 - 1, 2**40, 2**53 + 1, 2**63 - 1, -(2**63)]
FLOATS = [0.0, -0.0, 0.5, -1.5, 3.0, 1e-45, 1e-9, 1e9, 3e38, math.inf, -math.inf, math.nan]
TEXTS = ["", " ", "é😀", "a\0b", "\x1b[2J", "../x", "*", "NaN", "-1", "9" * 30, "x" * 5000]
TYPES = "float32 float16 int32 uint32 int64 uint64 int8 uint8 int4 bool complex64 bfloat16"
ODDITIES = [None, True, False, [], {}, [[]], [None], {"": {}}, "\ud800", 10**400, 2**64, 1e308]
_SPLINTERS = [b",", b'"', b"'", b"[", b"}", b"//", b"\\", b"\0", b"\xff\xff\xff\x7f", b"\x80" * 9]


def integer(rng, old):
    return rng.choice(rng.choice([SMALL, SMALL, LARGE, [old - 1, old + 1, -old, 2 * old]]))


def _resize_together(rng, sizes):
    """Change every size that equals a chosen one, so that the shapes still fit each other.

    `sizes` are triples of a container, a key or attribute, and a value.
    """
    if sizes:
        old, new = rng.choice(sizes)[2], rng.choice([0, 1, 2, 2**27, 2**31 - 1])
        for holder, key, _ in (size for size in sizes if size[2] == old):
            (setattr if isinstance(key, str) else operator.setitem)(holder, key, new)


def mutate_bytes(rng, content):
    data = bytearray(content)
    for _ in range(rng.choice([1, 1, 2, 4])):
        at, source, length = rng.randrange(len(data)), rng.randrange(len(data)), rng.randint(1, 8)
        splinter = rng.choice(_SPLINTERS)
        match rng.randrange(8):
            case 0 | 1:
                data[at] ^= 1 << rng.randrange(8)
            case 2:
                data[at] = rng.choice([0, 1, 127, 128, 255, rng.randrange(256)])
            case 3:
                data[at : at + length] = data[source : source + length]
            case 4:
                data[at : at + len(splinter)] = splinter
            case 5:
                data[at:at] = splinter
            case 6:
                del data[at + 1 : at + length]
            case 7:
                del data[at + 1 :]
    return bytes(data)


def _change_list(rng, items, index):
    """Drop, repeat or move an item."""
    item = copy.deepcopy(items[index])
    action = rng.randrange(3)
    if action:
        del items[index]
    if action != 1:
        items.insert(rng.randint(0, len(items)), item)


def json_places(value):
    """Each container with each of its keys. A long list of numbers counts as a short one."""
    if isinstance(value, dict | list):
        for key in value if isinstance(value, dict) else range(len(value)):
            if isinstance(key, str) or key < 4 or isinstance(value[key], dict):
                yield value, key
                yield from json_places(value[key])


def _similar(rng, old, words):
    if isinstance(old, bool):
        return not old
    if isinstance(old, int):
        return integer(rng, old)
    if isinstance(old, float):
        return rng.choice(FLOATS)
    if isinstance(old, str):
        if old in TYPES.split():
            return rng.choice(TYPES.split())
        return rng.choice(rng.choice([words, words, TEXTS, [old.title(), old[:-1]]]))
    return rng.choice([[], [old], old * 3 if isinstance(old, list) else {}])


def mutate_json(rng, content, donor):
    """`donor` is another seed, which lends keys and values."""
    document, lent = json.loads(content), list(json_places(json.loads(donor)))
    for _ in range(rng.choice([1, 1, 1, 2, 3])):
        places = list(json_places(document)) or [(document, "")]
        words = ["", *(c[k] for c, k in places + lent if k != "" and isinstance(c[k], str))]
        (holder, key), (lender, lent_key) = rng.choice(places), rng.choice(lent)
        action = rng.randrange(10)
        if rng.randrange(30) == 0:
            shapes = [c[k] for c, k in places if k == "shape" and isinstance(c[k], list)]
            _resize_together(rng, [(s, *pair) for s in shapes for pair in enumerate(s)])
        elif action == 0 or key == "":
            odd = rng.choice(rng.choice([ODDITIES, ODDITIES, SMALL, LARGE, FLOATS, TEXTS]))
            holder[key] = copy.deepcopy(odd)
        elif action == 1:
            alike = [c[k] for c, k in lent if k == key] or [lender[lent_key]]
            holder[key] = copy.deepcopy(rng.choice(alike))
        elif action < 4 and isinstance(holder, list):
            _change_list(rng, holder, key)
        elif action == 2:
            holder[str(lent_key)] = copy.deepcopy(lender[lent_key])
        elif action == 3:
            value = holder.pop(key)
            if rng.randrange(2):
                holder[_similar(rng, key, words)] = value
        else:
            leaves = [(c, k) for c, k in places if not isinstance(c[k], dict | list)]
            holder, key = rng.choice(leaves) if leaves and action > 4 else (holder, key)
            holder[key] = copy.deepcopy(_similar(rng, holder[key], words))
    return json.dumps(document).encode()


def _changed_raw(rng, raw):
    """Raw data of a few elements is mostly a shape or an axis."""
    width = rng.choice([4, 8])
    at = rng.randrange(max(len(raw) // width, 1)) * width
    number = integer(rng, 1) % 256**width
    return raw[:at] + number.to_bytes(width, "little") + raw[at + width :]


def _proto_places(message):
    for field, value in message.ListFields():
        yield message, field
        if field.message_type:
            for inner in value if field.is_repeated else [value]:
                yield from _proto_places(inner)


def _proto_scalar(rng, field, old, words):
    if field.enum_type:
        return rng.choice(field.enum_type.values).number
    if field.type == field.TYPE_STRING:
        return rng.choice(rng.choice([words, words, words, TEXTS]))
    if field.type == field.TYPE_BYTES:
        is_raw = field.name == "raw_data"
        return _changed_raw(rng, old) if is_raw else rng.choice(words).encode()
    if field.type in (field.TYPE_FLOAT, field.TYPE_DOUBLE):
        return rng.choice(FLOATS)
    if field.name in ("elem_type", "data_type", "version"):
        return rng.randrange(28)
    low, high = {field.TYPE_INT32: (-(2**31), 2**31), field.TYPE_INT64: (-(2**63), 2**63)}.get(
        field.type, (0, 2**64)
    )
    return min(max(integer(rng, old), low), high - 1)


def mutate_proto(rng, model, donor):
    """Changes an ONNX model in place."""
    nodes = [*model.graph.node, *donor.graph.node]
    words = [word for node in nodes for word in (node.op_type, *node.input, *node.output)]
    for _ in range(rng.choice([1, 1, 1, 2, 3])):
        places = list(_proto_places(model))
        scalars = [place for place in places if not place[1].message_type]
        numbers = [place for place in scalars if place[1].type != place[1].TYPE_STRING]
        message, field = rng.choice(rng.choice([places, scalars, numbers, numbers]) or places)
        action = rng.randrange(12)
        if action == 11:
            dims = [d for x in model.graph.input for d in x.type.tensor_type.shape.dim]
            _resize_together(rng, [(dim, "dim_value", dim.dim_value) for dim in dims])
            continue
        if action == 0:
            message.ClearField(field.name)
            continue
        if action == 1 and model.graph.node:
            rng.choice(model.graph.node).attribute.extend(donor.graph.node[0].attribute[:2])
            continue
        if action == 2:
            field = rng.choice(message.DESCRIPTOR.fields)
        value = getattr(message, field.name)
        if not field.is_repeated and field.message_type:
            value.Clear()
        elif not field.is_repeated:
            setattr(message, field.name, _proto_scalar(rng, field, value, words))
        elif not value and field.message_type:
            value.add()
        elif not value:
            value.append(_proto_scalar(rng, field, field.type != field.TYPE_BYTES or b"", words))
        elif field.message_type or action < 5:
            _change_list(rng, value, rng.randrange(len(value)))
        else:
            index = rng.randrange(len(value))
            value[index] = _proto_scalar(rng, field, value[index], words)


def _object_places(table):
    for name, value in vars(table).items():
        if value is not None:
            yield table, name
        for inner in value if isinstance(value, list) else [value]:
            if hasattr(inner, "Pack"):
                yield from _object_places(inner)


_IDLE_FIELDS = ("version", "debugMetadataIndex", "hasRank", "customOptionsFormat")


def mutate_objects(rng, model, donor):
    """Changes a TFLite model, as the schema's objects, in place."""
    for _ in range(rng.choice([1, 1, 1, 2, 3])):
        places = [p for p in _object_places(model) if p[1] not in _IDLE_FIELDS]
        lists = [p for p in places if p[1] in ("shape", "data", "inputs", "type")]
        options = [p for p in places if type(p[0]).__name__.endswith("OptionsT")]
        table, name = rng.choice(rng.choice([places, lists, options]) or places)
        old, action = getattr(table, name), rng.randrange(12)
        if name == "data" and action:
            new = np.frombuffer(_changed_raw(rng, bytes(old)), np.uint8)
        elif name == "type" and action:
            new = rng.randrange(21)
        elif isinstance(old, bool | int | float):
            new = _similar(rng, old, [])
        elif isinstance(old, list | np.ndarray) and len(old) and action:
            new = old.tolist() if isinstance(old, np.ndarray) else old
            index = rng.randrange(len(new))
            if action < 5 or not isinstance(new[index], int | float):
                _change_list(rng, new, index)
            else:
                new[index] = _similar(rng, new[index], [])
        else:
            new = rng.choice(TEXTS) if name == "name" else None
        setattr(table, name, new)
    if rng.randrange(8) == 0:
        shapes = [t.shape for t, name in _object_places(model) if name == "shape" and not t.buffer]
        _resize_together(rng, [(s, *pair) for s in shapes for pair in enumerate(s)])
    if rng.randrange(8) == 0:
        model.operatorCodes = donor.operatorCodes
