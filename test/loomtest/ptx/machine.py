"""Runs all threads of a grid, each with its own program counter.

A thread waits at a `.sync` instruction for exactly the threads that the instruction names. So a
wrong set of members gives garbage, or ends in a fault, as it may on hardware.
"""

import math
import re
from collections.abc import Sequence

import numpy as np

from . import access, arithmetic, warp
from .formats import Array, decode, size_of
from .memory import GARBAGE, GENERIC, Fault, Memory, Pointer, are_in
from .syntax import Entry, Instruction, literal

Triple = tuple[int, int, int]
Argument = bytes | Pointer

RUNNING, IN_WARP, AT_BARRIER, EXITED = range(4)
#: A kernel that takes more branches and waits counts as hung.
MOST_STEPS = 1_000_000
#: The flag of `add.cc`, under a name that no register has.
CARRY = "%carry.flag"
BARRIERS = {"bar.sync", "barrier.sync", "barrier.sync.aligned"}


def _move(opcode: str, sources: list[Array], count: int) -> list[Array]:
    """Packs several sources, or unpacks one into `count` results."""
    if not re.fullmatch(r"mov\.(pred|[busf](16|32|64))", opcode):
        raise NotImplementedError(opcode)
    if len(sources) == count == 1:
        return sources
    width = 8 * size_of(opcode[4:])
    step = width // len(sources)
    parts = [(each & (1 << step) - 1) << index * step for index, each in enumerate(sources)]
    return [np.bitwise_or.reduce(parts) >> index * width // count for index in range(count)]


def _on_address(opcode: str, addresses: Array) -> Array:
    found = re.fullmatch(r"(cvta|cvta\.to|isspacep)\.(global|shared|local)(\.u64)?", opcode)
    if not found:
        raise NotImplementedError(opcode)
    if found[1] == "isspacep":
        return are_in(found[2], addresses)
    added = np.uint64(GENERIC[found[2]])
    return addresses + added if found[1] == "cvta" else addresses - added


class Machine:
    def __init__(
        self, entry: Entry, grid: Triple, size: Triple, arguments: Sequence[Argument], dynamic: int
    ) -> None:
        if entry.size not in (None, size):
            raise Fault(f"the kernel requires the size {entry.size}")
        if math.prod(size) > entry.most_threads:
            raise Fault(f"the kernel allows {entry.most_threads} threads")
        self.entry, self.padded = entry, -(-math.prod(size) // 32) * 32
        workgroups, flat = np.divmod(np.arange(math.prod(grid) * self.padded), self.padded)
        self.states = np.where(flat < math.prod(size), RUNNING, EXITED)
        self.counters, self.memory = np.zeros_like(flat), Memory(workgroups)
        self.garbage = np.full(flat.size, GARBAGE * 0x0101010101010101, np.uint64)

        self.registers = {"%laneid": (flat % 32).astype(np.uint64)}
        for name, number, shape in [("tid", flat, size), ("ctaid", workgroups, grid)]:
            for axis, letter in enumerate("xyz"):
                position = number // math.prod(shape[:axis]) % shape[axis]
                self.registers[f"%{name}.{letter}"] = position.astype(np.uint64)
                self.registers[f"%n{name}.{letter}"] = np.full(flat.size, shape[axis], np.uint64)
        self.symbols = self._allocate(arguments, dynamic)
        if any(".nc." in each.opcode for each in entry.code):
            self.memory.fill_read_only_cache()

    def _allocate(self, arguments: Sequence[Argument], dynamic: int) -> dict[str, int]:
        """The address of each variable and parameter. All dynamic variables have the same."""
        symbols, variables = {}, self.entry.variables
        if unsized := {key: it.alignment for key, it in variables.items() if it.size is None}:
            address = self.memory.allocate("shared", dynamic, max(unsized.values()))
            symbols = dict.fromkeys(unsized, address)
        for name, (space, size, alignment, contents) in variables.items():
            if name in self.entry.storage:
                symbols[name] = self.memory.add("global", alignment, self.entry.storage[name][None])
            elif size is not None:
                symbols[name] = self.memory.allocate(space, size, alignment, contents)
        for (name, layout), value in zip(self.entry.parameters.items(), arguments, strict=True):
            if isinstance(value, Pointer):
                value = self.memory.share(value).to_bytes(8, "little")
            symbols[name] = self.memory.allocate("param", *layout, value)
        return symbols

    def read(self, word: str, threads: Array) -> Array:
        if word in self.registers:
            return self.registers[word][threads]
        base, _, offset = word.partition("+")
        if offset:
            return self.read(base, threads) + np.uint64(literal(offset))
        if not self.entry.registers.isdisjoint([word, word.rstrip("0123456789") + "<"]):
            return self.garbage[threads]
        return np.full(threads.size, self.symbols.get(word) or literal(word), np.uint64)

    def write(self, words: list[str], threads: Array, results: list[Array]) -> None:
        if len(words) != len(results):
            raise NotImplementedError(f"{len(words)} results")
        for word, bits in zip(words, results, strict=True):
            if word not in self.registers:
                self.registers[word] = self.garbage.copy()
            self.registers[word][threads] = bits

    def _holds(self, guard: str, threads: Array) -> Array:
        holds: Array = decode(self.read(guard.lstrip("!"), threads), "pred") != (guard[0] == "!")
        return holds

    def _results(self, it: Instruction, threads: Array, sources: list[Array]) -> list[Array]:
        if it.name == "ld":
            return access.load(self.memory, it.opcode, threads, *sources)
        if it.name == "atom":
            return [access.atomic(self.memory, it.opcode, threads, sources[0], sources[1:])]
        if it.name == "mov":
            return _move(it.opcode, sources, len(it.operands[0]))
        if it.name in ("cvta", "isspacep"):
            return [_on_address(it.opcode, *sources)]
        if it.name in ("addc", "subc"):
            sources.append(self.read(CARRY, threads))
        return arithmetic.operation(it.opcode).apply(*sources)

    def _execute(self, it: Instruction, threads: Array) -> None:
        """An instruction that neither branches nor waits."""
        if it.name == "trap":
            raise Fault("the kernel trapped")
        if it.name in ("fence", "membar"):
            return
        if not it.operands:
            raise NotImplementedError(it.opcode)
        first, *others = it.operands
        sources = [self.read(word, threads) for operand in others for word in operand]
        if it.name == "st":
            access.store(self.memory, it.opcode, threads, self.read(first[0], threads), sources)
        elif it.name == "red":
            access.atomic(self.memory, it.opcode, threads, self.read(first[0], threads), sources)
        else:
            targets = [*first, CARRY] if ".cc." in it.opcode else first
            self.write(targets, threads, self._results(it, threads, sources))

    def _destinations(self, it: Instruction, threads: Array) -> Array | int:
        if it.name == "bra":
            return self.entry.labels[it.operands[0][0]]
        [index], [table] = it.operands
        labels = np.array([self.entry.labels[each] for each in self.entry.tables[table]])
        chosen = decode(self.read(index, threads), "u32")
        if (chosen >= labels.size).any():
            raise Fault("the index of a branch is out of bounds")
        destinations: Array = labels[chosen]
        return destinations

    def _run_block(self, start: int, threads: Array, labelled: set[int]) -> None:
        """Up to a branch, a wait, or a label, where other threads may join."""
        for counter in range(start, len(self.entry.code)):
            self.current = it = self.entry.code[counter]
            if counter > start and counter in labelled:
                self.counters[threads] = counter
                return
            if it.guard:
                self.counters[threads] = counter + 1
                threads = threads[self._holds(it.guard, threads)]
                if not threads.size:
                    return
            if it.name in ("bra", "brx"):
                self.counters[threads] = self._destinations(it, threads)
                return
            if it.name in ("ret", "exit"):
                break
            if ".sync" in it.opcode:
                self.states[threads] = AT_BARRIER if it.opcode in BARRIERS else IN_WARP
                self.counters[threads] = counter
                return
            self._execute(it, threads)
            if it.guard:
                return
        self.states[threads] = EXITED

    def _meet_in_warp(self, first: int) -> bool:
        """Executes the instruction of the waiting thread `first`, if all its members are there."""
        threads, counter = first - first % 32 + warp.LANES, self.counters[first]
        self.current = it = self.entry.code[counter]
        operation = warp.operation(it.opcode)
        targets, *operands = [[], *it.operands] if it.name == "bar" else it.operands
        sources = [self.read(word, threads) for operand in operands for word in operand]
        masks = np.full(32, 0xFFFFFFFF) if it.name == "mma" else decode(sources[-1], "u32")
        named = int(masks[first % 32]) >> warp.LANES & 1 == 1
        members = named & (self.states[threads] != EXITED)
        if not named[first % 32] or (it.name == "mma" and not members.all()):
            raise Fault("a thread is not among the members, or part of the warp has exited")
        is_here = (self.states[threads] == IN_WARP) & (self.counters[threads] == counter)
        if (members & ~(is_here & (masks == masks[first % 32]))).any():
            return False
        results = [each[members] for each in operation(members, *sources)]
        self.write(targets, threads[members], results)
        self._release(threads[members])
        return True

    def _meet_at_barriers(self) -> bool:
        states = self.states.reshape(-1, self.padded)
        arrived = (states == AT_BARRIER) & (states >= AT_BARRIER).all(axis=1, keepdims=True)
        by_warp, counters = arrived.reshape(-1, 32), self.counters.reshape(-1, 32)
        for counter in np.unique(counters[by_warp]).tolist():
            self.current = it = self.entry.code[counter]
            if it.operands != [["0"]]:
                raise NotImplementedError("a barrier with a number or a count of threads")
            is_here = by_warp & (counters == counter)
            is_split = is_here.any(axis=1) & (is_here != by_warp).any(axis=1)
            if it.opcode != "barrier.sync" and is_split.any():
                raise Fault("only part of a warp is at an aligned barrier")
        self._release(np.flatnonzero(arrived))
        return bool(arrived.any())

    def _release(self, threads: Array) -> None:
        self.states[threads] = RUNNING
        self.counters[threads] += 1

    def _meet(self) -> bool:
        has_met, waiting = False, np.flatnonzero(self.states == IN_WARP)
        for thread in waiting.tolist():
            has_met |= self.states[thread] == IN_WARP and self._meet_in_warp(thread)
        return has_met or self._meet_at_barriers()

    def run(self) -> None:
        labelled = set(self.entry.labels.values())
        for _ in range(MOST_STEPS):
            running = np.flatnonzero(self.states == RUNNING)
            if running.size:
                counters = self.counters[running]
                self._run_block(int(counters.min()), running[counters == counters.min()], labelled)
            elif (self.states == EXITED).all():
                return
            elif not self._meet():
                raise Fault("threads wait for others that never come")
        raise Fault("the kernel does not end")


def launch(
    entry: Entry, grid: Triple, size: Triple, arguments: Sequence[Argument], dynamic: int = 0
) -> None:
    """`dynamic` is the size of each workgroup's dynamic shared memory."""
    machine = Machine(entry, grid, size, arguments, dynamic)
    try:
        with np.errstate(all="ignore"):
            machine.run()
    except (Fault, NotImplementedError) as error:
        raise type(error)(f"{error}: {machine.current.text}") from None
