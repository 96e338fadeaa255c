"""A whole program: a kernel, its launch, and what the launch must leave in memory."""

from dataclasses import dataclass, field

import numpy as np

from ... import trial
from .arithmetic import Undefined
from .jumps import KERNEL, Routine
from .machine import Machine
from .ops import Op, typed
from .storage import Pointer
from .values import Grid, Value

#: An op that is rewritten to suit its operands may change what others meet.
MOST_EVALUATIONS = 6


@dataclass(eq=False)
class Memory:
    """An allocation of the host. Several arguments may be the same one."""

    initial: bytes
    is_written: bool
    final: bytes = b""


@dataclass(eq=False)
class Kernel:
    grid: Grid
    routine: Routine
    arguments: dict[Value, int | Memory] = field(default_factory=dict)
    #: The predicates of the `where` clause, for some of the arguments.
    bounds: dict[Value, list[str]] = field(default_factory=dict)
    #: As the machine of the last evaluation left it.
    executed: dict[object, list[int]] = field(default_factory=dict)
    #: For each integer that the evaluation computed, one of its values.
    samples: dict[Value, int] = field(default_factory=dict)

    def ops(self) -> list[Op]:
        return list(dict.fromkeys(op for block in self.routine.body.nest() for op in block.ops))

    def memories(self) -> list[Memory]:
        return list(dict.fromkeys(it for it in self.arguments.values() if isinstance(it, Memory)))

    def _run(self, machine: Machine) -> None:
        pointers = {
            each: Pointer(machine.allocate("global", each.initial, each.is_written))
            for each in self.memories()
        }
        for group in range(self.grid.groups):
            lanes = machine.start(group)
            for value, given in self.arguments.items():
                passed = pointers[given] if isinstance(given, Memory) else given
                machine.write(value, lanes, [passed] * len(lanes))
            self.routine.body.run(machine, lanes)
        for memory, pointer in pointers.items():
            memory.final = bytes(pointer.storage.data)

    def evaluate(self, is_watchful: bool) -> None:
        """Raises `Undefined` if the specification does not fix the result.

        Only a watchful evaluation looks for races and for reads of memory that is not yet written.
        """
        for _ in range(MOST_EVALUATIONS):
            machine = Machine(self.grid, is_watchful)
            try:
                self._run(machine)
            except Undefined:
                if not machine.is_stale:
                    raise
            if not machine.is_stale:
                return self._settle(machine)
        raise Undefined("the ops do not settle")

    def _settle(self, machine: Machine) -> None:
        self.executed = machine.executed
        for op in self.ops():
            if op not in self.executed:
                op.never_ran()
        lasts = ((value, column[-1] or column[0]) for value, column in machine.columns.items())
        self.samples = {value: last for value, last in lasts if isinstance(last, int)}

    def _launch_region(self) -> list[str]:
        numbers = sorted({1, self.grid.groups, *self.grid.shape})
        size = ", ".join(f"%c{each}" for each in self.grid.shape)
        groups = f"workgroups({', '.join(f'%c{each}' for each in self.grid.counts)})"
        return [
            *(f"  %c{each} = index.constant {each} : index" for each in numbers),
            f"  kernel.launch.config {groups} workgroup_size({size}) : index",
        ]

    def text(self, name: str) -> str:
        symbols = dict.fromkeys(symbol for op in self.ops() for symbol in op.symbols())
        facts = ", ".join(fact for each in self.arguments for fact in self.bounds.get(each, []))
        lines = [
            *(f"{each}\n" for each in symbols),
            f"kernel.def @{KERNEL}() {{",
            *self._launch_region(),
            f"}} launch({typed(self.arguments)}){f' where [{facts}]' if facts else ''} {{",
            *self.routine.ending(self.routine.body),
            "}\n",
        ]
        return "\n".join(lines).replace(KERNEL, name)

    def trial(self, name: str) -> trial.Trial:
        """It must have been evaluated."""
        buffers = {
            each: trial.Buffer(
                "i32", *(np.frombuffer(it, "i4") for it in (each.initial, each.final))
            )
            for each in self.memories()
        }
        arguments = [
            buffers[given] if isinstance(given, Memory) else trial.Scalar(str(value.type), given)
            for value, given in self.arguments.items()
        ]
        return trial.Trial(name, self.text(name), arguments, self.grid.counts)
