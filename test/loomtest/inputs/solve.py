"""Searches for scalars and control words that keep a kernel's promises and make it store."""

import itertools
import math
import re
from dataclasses import dataclass

from hsaco_emu import Triple

from .syntax import Op, parse
from .trace import Broken, Findings, Scope, Trace
from .values import Buffer, Number, Variable
from .variables import OFFSET_ALIGNMENT, Domain, Variables

#: The most workgroups that are run, on each axis.
GRID_LIMIT = (3, 2, 2)
MOST_REPAIRS, MOST_IMPROVEMENTS = 400, 12


class NoInputs(Exception):
    """The search gave up."""


@dataclass(frozen=True)
class BufferPlan:
    #: The element types through which the kernel accesses the buffer, and those that it stores.
    types: list[str]
    stored: list[str]
    #: The offset, size and value of each control word.
    words: list[tuple[int, int, int]]
    #: Values for the words that no trace read, if the buffer has nothing but control words.
    filler: list[int]


@dataclass(frozen=True)
class Plan:
    grid: Triple
    #: For each launch argument: a buffer, an integer, or the type of a float.
    arguments: list[BufferPlan | int | str]


def _variable(parameter: str) -> str:
    """A workload argument and a launch argument that differ only in a suffix are the same input."""
    return re.sub(r"[$\d]+$", "", parameter)


class _Search:
    def __init__(self, text: str, root: str, wave_size: int, seed: int) -> None:
        self.module, self.wave_size, self.variables = parse(text), wave_size, Variables(seed)
        kernels = (op for op in self.module if op.name == "kernel.def")
        self.kernel: Op = next(op for op in kernels if op.symbols[0] == f"@{root}")

    def _scope(self, region: int) -> Scope:
        scope: Scope = {}
        for index, (name, type) in enumerate(self.kernel.regions[region].parameters):
            if type == "offset":
                self.variables.domains.setdefault(_variable(name), Domain(step=OFFSET_ALIGNMENT))
            if type == "buffer":
                scope[name] = Buffer(index)
            elif "f" not in type or type == "offset":
                scope[name] = self.variables.read(_variable(name))
        return scope

    def _trace(self) -> tuple[Triple, Findings]:
        """Traces the first and the last work-item of each workgroup that will run."""
        trace, (launch, body) = (
            Trace(self.module, self.variables, self.wave_size),
            self.kernel.regions,
        )
        shape = [each for each in trace.region(launch, self._scope(0)) if isinstance(each, Number)]
        if len(shape) < 6:
            raise NoInputs("the launch region cannot be followed")
        counts, sizes = shape[:3], [each.value for each in shape[3:6]]
        for count in counts:
            trace.require(self.kernel, "gt", count, Number(0))
        x, y, z = (min(count.value, most) for count, most in zip(counts, GRID_LIMIT, strict=True))
        scope = self._scope(1)
        trace.promise(self.kernel, body.header, scope)
        for group in itertools.product(range(x), range(y), range(z)):
            for item in ([0, 0, 0], [size - 1 for size in sizes]):
                flat = math.prod(sizes) - 1 if any(item) else 0
                trace.queries["kernel.subgroup.id"] = Number(flat // self.wave_size)
                trace.queries["kernel.subgroup.lane.id"] = Number(flat % self.wave_size)
                for index, axis in enumerate(("<x>", "<y>", "<z>")):
                    count, id, size = counts[index], group[index], sizes[index]
                    blamed = count.sources if id else frozenset()
                    trace.queries |= {
                        f"kernel.workgroup.id{axis}": Number(id, blamed),
                        f"kernel.workgroup.count{axis}": count,
                        f"kernel.workgroup.size{axis}": Number(size),
                        f"kernel.workitem.id{axis}": Number(item[index]),
                        f"kernel.workitem.dispatch.id{axis}": Number(
                            id * size + item[index], blamed
                        ),
                    }
                trace.region(body, scope)
        return (x, y, z), trace.findings

    def repair(self, attempts: int) -> tuple[Triple, Findings]:
        for _ in range(attempts):
            try:
                return self._trace()
            except Broken as broken:
                last = str(broken)
                if broken.suspects:
                    self.variables.mutate(broken.suspects)
        raise NoInputs(f"no inputs were found for `{last}`")

    def plan(self, grid: Triple, findings: Findings) -> Plan:
        arguments: list[BufferPlan | int | str] = []
        for index, (name, type) in enumerate(self.kernel.regions[1].parameters):
            if type == "buffer":
                arguments.append(self._buffer(index, findings))
            else:
                arguments.append(self.variables.values.get(_variable(name), type))
        return Plan(grid, arguments)

    def _buffer(self, argument: int, findings: Findings) -> BufferPlan:
        def own(variables: set[Variable]) -> list[tuple[int, int, int]]:
            words = (each for each in variables & findings.control if isinstance(each, tuple))
            return sorted(
                (*each[1:], self.variables.values[each]) for each in words if each[0] == argument
            )

        types = sorted(findings.types[argument])
        table = max(map(own, findings.words.values()), key=len, default=[])
        filler = [value for _, _, value in table] if types == ["i32"] else []
        return BufferPlan(types, sorted(findings.stored[argument]), own(findings.control), filler)


def _merit(findings: Findings) -> tuple[bool, int, int]:
    return bool(findings.store_count), len(findings.reached), findings.store_count


def solve(text: str, root: str, wave_size: int, seed: int) -> Plan:
    """`text` is a linked module in canonical form, with its configuration bound."""
    search = _Search(text, root, wave_size, seed)
    variables = search.variables
    grid, best = search.repair(MOST_REPAIRS)
    plan, kept = search.plan(grid, best), dict(variables.values)
    # Repairs can shrink a launch to almost nothing, and control tables can hide parts of a kernel.
    tables = sum(isinstance(each, tuple) for each in best.branches) > 2
    wanted = MOST_IMPROVEMENTS if tables or variables.mutations else 0
    for attempt in range(4 * MOST_IMPROVEMENTS):
        if not best.branches or (best.store_count and attempt >= wanted):
            break
        variables.values = dict(kept)
        variables.mutate(frozenset(best.branches))
        try:
            grid, findings = search.repair(MOST_REPAIRS // 20)
        except NoInputs:
            continue
        if _merit(findings) > _merit(best) or not best.store_count:
            best, plan, kept = findings, search.plan(grid, findings), dict(variables.values)
    return plan
