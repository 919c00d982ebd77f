"""A model's graph at several sizes, and what in one stands for what in another."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import Any, NamedTuple, TypeAlias, TypeVar

from webnn_py.errors import NotSupportedError, printable
from webnn_py.formats.onnx.editing.telling import VERSIONS
from webnn_py.graph.nodes import Graph, Node, Value

# Of a node or a body in the file, as in `InFile`.
FilePath: TypeAlias = tuple[int | str, ...]
Part = TypeVar("Part", Node[Any], Value)


class Version(NamedTuple):
    sizes: Mapping[str, int]
    original: Graph
    adapted: Graph


def path_of(node: Node[Any]) -> FilePath:
    """Empty for a node at the graph's edges."""
    return node.origin.in_file.path if node.origin.in_file else ()


def body_of(path: FilePath) -> FilePath:
    """The innermost subgraph that the path leads into. A function has none of its own."""
    return path[: max((i + 1 for i, step in enumerate(path) if isinstance(step, str)), default=0)]


def is_conversion(node: Node[Any]) -> bool:
    """Whether it gives its operand in another type or at another scale."""
    operand, last = node.given_inputs[0], node.given_inputs[-1]
    if operand.origin != node.outputs[0].origin:
        return False
    is_number = node.op.name == "mul" and last.data is not None and not last.descriptor.shape
    return node.op.name == "cast" or (is_number and operand.origin is not None)


def branches_of(graph: Graph) -> frozenset[FilePath]:
    """The bodies of the file that its nodes come from."""
    return frozenset(body_of(path_of(node)) for node in graph.nodes)


def families(versions: Sequence[Version], free: Sequence[str]) -> list[list[Version]]:
    """Those that take the same branches. The first of each has the least special sizes: at a size
    of 0 or 1, the graph may lack nodes."""

    def generality(version: Version) -> int:
        return len({version.sizes[name] for name in free} - {0, 1})

    found: dict[Hashable, list[Version]] = defaultdict(list)
    for version in sorted(versions, key=generality)[::-1]:
        found[branches_of(version.original)].append(version)
    return list(found.values())


class Twins:
    """The counterparts in a family of the nodes and values of its first version. Those that come
    from one node of the file have them only where that node became the same operators."""

    def __init__(
        self, family: Sequence[Version], free: Sequence[str], owner: Callable[[Node[Any]], Hashable]
    ) -> None:
        first, self.free = family[0], free
        plural = [name for name in free if first.sizes[name] > 1]
        self.versions = [v for v in family if all(v.sizes[name] > 1 for name in plural)]
        self._tables: list[dict[Any, Any]] = [{} for _ in self.versions]
        fragments = [_fragments(version.adapted, owner) for version in self.versions]
        self.fragments = fragments[0]
        for table, others in zip(self._tables, fragments, strict=True):
            for key, nodes in self.fragments.items():
                if [n.op.name for n in nodes] == [n.op.name for n in others.get(key, ())]:
                    for node, twin in zip(nodes, others[key], strict=True):
                        _pair(node, twin, table)

    def of(self, part: Part) -> dict[int, Part]:
        """By the place of each version. The first is the part itself."""
        return {place: table[part] for place, table in enumerate(self._tables) if part in table}

    def checked(self, part: Part, label: str, has_sizes: bool) -> dict[int, Part]:
        """Raises unless there are enough of them to show what follows a free dimension."""
        found = self.of(part)
        if len(found) < min(VERSIONS, len(self.versions)):
            raise self.needs_sizes(label)
        sizes = [self.versions[place].sizes for place in found]
        stuck = [name for name in self.free if len({one[name] for one in sizes}) == 1]
        if has_sizes and stuck:
            raise self.needs_sizes(label, stuck)
        return found

    def needs_sizes(self, label: str, names: Sequence[str] = ()) -> NotSupportedError:
        flags = " ".join(f"--dim {name}=N" for name in names or self.free)
        return NotSupportedError(
            printable(f"the node {label!r} must be written in a way that depends on the sizes; ")
            + printable(f"fix those that it needs, out of {flags}")
        )


def _fragments(
    graph: Graph, owner: Callable[[Node[Any]], Hashable]
) -> dict[Hashable, list[Node[Any]]]:
    found = defaultdict(list)
    for node in graph.nodes:
        found[owner(node)].append(node)
    return found


def _pair(node: Node[Any], twin: Node[Any], table: dict[Any, Any]) -> None:
    table[node] = twin
    for value, other in zip(node.inputs, twin.inputs, strict=False):
        if value and other and value not in table:
            table[value] = other
            if value.made_by and other.made_by and value.made_by.op.name == other.made_by.op.name:
                _pair(value.made_by, other.made_by, table)
