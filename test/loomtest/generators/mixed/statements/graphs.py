"""Blocks that jump to one another, forwards and back."""

from ..program.jumps import Graph, Node
from ..program.ops import Block
from ..program.values import I32, INDEX, Spread, Value
from .builder import Builder, Inapplicable, Right, Statement
from .digest import digest
from .joins import any_spread, crossing, nest, stand_in, successor
from .numbers import apply, below, compare, condition

#: How many blocks an invocation may run before it jumps only forwards.
FUEL = 6


def _dominators(edges: list[list[int]]) -> list[set[int]]:
    """For each node, those that every path to it passes."""
    nodes = set(range(len(edges)))
    found = [{0}, *(set(nodes) for _ in edges[1:])]
    for _ in edges:
        for node in sorted(nodes - {0}):
            sources = [found[each] for each in nodes if node in edges[each]]
            found[node] = {node} | set.intersection(*sources)
    return found


def _edges(b: Builder, count: int) -> list[list[int]]:
    """Only the first edge of a node with two may lead back."""
    edges = []
    for node in range(count):
        ahead = [b.random.randint(node + 1, count) for _ in range(b.among(0, 1, 1, 1, 2, 3))]
        edges.append(b.random.sample([node + 1, *ahead], len(ahead) + 1))
    for node, dominators in enumerate(_dominators(edges)):
        if len(edges[node]) == 1 and b.chance(0.7):
            # A jump to a block that does not dominate this one gives the loop a second entry.
            heads = range(node + 1) if b.chance(0.1) else sorted(dominators)
            edges[node].insert(0, b.among(*heads))
    return edges


def _graph(b: Builder) -> None:
    nest(b)
    if b.scope.block is not b.scope.frame.routine.body or b.scope.trips > 8:
        raise Inapplicable
    paths, edges = max(b.control, any_spread(b)), _edges(b, b.among(2, 3, 4, 5))
    initial = [b.constant(INDEX, 0), *crossing(b, paths, 2), b.constant(I32, 1)]
    models = [b.new(INDEX, spread=paths), *(stand_in(b, each, paths) for each in initial[1:-1])]
    models.append(b.new(I32, spread=Spread.LANE))
    # The language does not say which lanes meet in a block that they reach by different paths.
    rights = b.scope.rights & ~Right.COLLECTIVES if paths == Spread.LANE else b.scope.rights
    widest_exit = paths if b.scope.widest_exit is not None else None
    changes = {"control": paths, "least_spread": paths, "trips": b.scope.trips * 3}
    nodes, defined = [], list[list[Value]]()
    for number, (targets, dominators) in enumerate(zip(edges, _dominators(edges), strict=True)):
        block = Block([b.new(each.type, each) for each in models])
        fuel, *carried, hash = block.parameters
        inherited = [
            value for each in sorted(dominators) if each < number for value in defined[each]
        ]
        older = [*b.scope.values, *inherited]
        with b.inside(block, values=older, rights=rights, widest_exit=widest_exit, **changes):
            b.fill(b.among(1, 1, 2))
            with b.parting(paths):
                selector, is_first = below(b, len(targets)), condition(b)
            if targets[0] <= number:
                is_first = apply(b, "andi", is_first, compare(b, "slt", fuel, FUEL))
            passed = [[successor(b, each) for each in carried] for _ in targets]
            spent, hash = apply(b, "add", fuel, 1), digest(b, [*older, hash], hash)
            block.yields = [
                selector,
                is_first,
                *(it for row in passed for it in [spent, *row, hash]),
            ]
            # Where invocations part, workgroup memory may not outlive its trip (docs/targets.md).
            own = [each for each in b.scope.values if each not in older]
            defined.append([it for it in own if paths == Spread.WORKGROUP or not it.is_transient])
        nodes.append(Node(block, targets))
    results = [b.new(each.type, each) for each in models]
    exports = defined[0][-2:]
    b.add(Graph(results, initial, nodes, exports))
    b.keep(*results, *exports)


GRAPHS = [Statement(_graph, 3, Right.EFFECTS)]
