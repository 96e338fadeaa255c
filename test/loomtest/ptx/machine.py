"""Runs all threads of a grid, each with its own program counter.

A thread waits at a `.sync` instruction for exactly the threads that the instruction names. So a
wrong set of members gives garbage, or ends in a fault, as it may on hardware.
"""

import math
from collections.abc import Sequence

import numpy as np

from . import warp
from .arithmetic import OPERATIONS, TYPES, Array, decode, encode, operand_types
from .memory import GARBAGE, Fault, Memory, Pointer
from .syntax import Entry, Instruction, literal

Triple = tuple[int, int, int]
Argument = bytes | Pointer

RUNNING, IN_WARP, AT_BARRIER, EXITED = range(4)
#: A kernel that takes more branches and waits counts as hung.
MOST_STEPS = 1_000_000


class Machine:
    def __init__(
        self, entry: Entry, grid: Triple, size: Triple, arguments: Sequence[Argument], dynamic: int
    ) -> None:
        if entry.size not in (None, size):
            raise Fault(f"the kernel requires the size {entry.size}")
        self.entry, self.padded = entry, -(-math.prod(size) // 32) * 32
        workgroups, flat = np.divmod(np.arange(math.prod(grid) * self.padded), self.padded)
        self.states = np.where(flat < math.prod(size), RUNNING, EXITED)
        self.counters, self.memory = np.zeros_like(flat), Memory(workgroups)
        self.garbage = np.full(flat.size, GARBAGE * 0x0101010101010101, np.uint64)

        self.registers = {"%laneid": encode(flat % 32)}
        for name, number, shape in [("tid", flat, size), ("ctaid", workgroups, grid)]:
            for axis, letter in enumerate("xyz"):
                position = number // math.prod(shape[:axis]) % shape[axis]
                self.registers[f"%{name}.{letter}"] = encode(position)
                self.registers[f"%n{name}.{letter}"] = encode(0 * flat + shape[axis])
        self.symbols = {}
        for name, (space, bytes_, contents) in entry.variables.items():
            length = dynamic if bytes_ is None else bytes_
            self.symbols[name] = self.memory.allocate(space, length, contents)
        for (name, (length, _)), value in zip(entry.parameters.items(), arguments, strict=True):
            if isinstance(value, Pointer):
                value = self.memory.share(value).to_bytes(8, "little")
            self.symbols[name] = self.memory.allocate("global", length, value)

    def read(self, word: str, threads: Array) -> Array:
        base, _, offset = word.partition("+")
        if offset:
            return self.read(base, threads) + np.uint64(literal(offset))
        if word[0] == "%":
            return self.registers.get(word, self.garbage)[threads]
        return np.full(threads.size, self.symbols.get(word) or literal(word), np.uint64)

    def write(self, word: str, threads: Array, bits: Array) -> None:
        if word not in self.registers:
            self.registers[word] = self.garbage.copy()
        self.registers[word][threads] = bits

    def _move(self, it: Instruction, threads: Array) -> None:
        """Packs and unpacks too. An address is the same in every space."""
        targets, sources = it.operands
        width = 8 * TYPES[it.modifiers[-1]].itemsize
        bits, step = np.zeros(threads.size, np.uint64), width // len(sources)
        for index, source in enumerate(sources):
            bits |= (self.read(source, threads) & (1 << step) - 1) << index * step
        for index, target in enumerate(targets):
            self.write(target, threads, bits >> index * width // len(targets))

    def _access(self, it: Instruction, threads: Array) -> None:
        type, spaces = it.modifiers[-1], {"global", "shared", "local"}.intersection(it.modifiers)
        space = next(iter(spaces), "generic")
        if it.name == "st":
            [address], sources = it.operands
            values = np.stack([decode(self.read(each, threads), type) for each in sources], axis=1)
            self.memory.store(space, threads, self.read(address, threads), values.view(np.uint8))
            return
        targets, [address], *others = it.operands
        addresses, size = self.read(address, threads), TYPES[type].itemsize * len(targets)
        if it.name == "ld":
            loaded = self.memory.load(space, threads, addresses, size).view(TYPES[type])
            for target, values in zip(targets, loaded.T, strict=True):
                self.write(target, threads, encode(values))
            return
        if self.memory.are_in("local", addresses).any():
            raise Fault("an atomic is in local memory")
        operation = next(each for each in it.modifiers if each in ("cas", "exch", *OPERATIONS))
        for thread, place in zip(threads[:, None], addresses[:, None], strict=True):
            old = self.memory.load(space, thread, place, size).view(TYPES[type])[0]
            *expected, new = (decode(self.read(word, thread), type) for [word] in others)
            if operation == "cas":
                new = np.where(old == expected[0], new, old)
            elif operation != "exch":
                new = OPERATIONS[operation](it.modifiers, old, new)
            self.memory.store(space, thread, place, new.view(np.uint8)[None])
            self.write(targets[0], thread, encode(old))

    def _compute(self, it: Instruction, threads: Array) -> None:
        targets, *sources = it.operands
        typed = zip(sources, operand_types(it.name, it.modifiers), strict=False)
        operands = (decode(self.read(word, threads), type) for [word], type in typed)
        result = OPERATIONS[it.name](it.modifiers, *operands)
        for target, values in zip(targets, result.T if targets[1:] else [result], strict=True):
            self.write(target, threads, encode(values))

    def _run_block(self, start: int, threads: Array, labelled: set[int]) -> None:
        """Up to a branch, a wait, or a label, where other threads may join."""
        for counter in range(start, len(self.entry.code)):
            self.current = it = self.entry.code[counter]
            if counter > start and counter in labelled:
                self.counters[threads] = counter
                return
            if it.name == "bra":
                holds = decode(self.read(it.guard.lstrip("!") or "1", threads), "pred")
                taken, label = holds != it.guard.startswith("!"), it.operands[0][0]
                self.counters[threads] = np.where(taken, self.entry.labels[label], counter + 1)
                return
            if it.guard:
                raise NotImplementedError(it.text)
            if it.name in ("ret", "exit"):
                break
            if "sync" in it.modifiers:
                is_barrier = it.name in ("bar", "barrier") and "warp" not in it.modifiers
                self.states[threads] = AT_BARRIER if is_barrier else IN_WARP
                self.counters[threads] = counter
                return
            if it.name == "trap":
                raise Fault("the kernel trapped")
            if it.name in ("mov", "cvta"):
                self._move(it, threads)
            elif it.name in ("ld", "st", "atom"):
                self._access(it, threads)
            elif it.name == "isspacep":
                [target], [address] = it.operands
                holds = self.memory.are_in(it.modifiers[0], self.read(address, threads))
                self.write(target, threads, encode(holds))
            elif it.name not in ("fence", "membar"):
                self._compute(it, threads)
        self.states[threads] = EXITED

    def _meet_in_warp(self, first: int) -> bool:
        """Executes the instruction of the waiting thread `first`, if all its members are there."""
        threads, counter = first - first % 32 + warp.LANES, self.counters[first]
        self.current = it = self.entry.code[counter]
        operands = [[self.read(word, threads) for word in each] for each in it.operands]
        masks = np.full(32, 0xFFFFFFFF) if it.name == "mma" else decode(operands[-1][0], "u32")
        named = int(masks[first % 32]) >> warp.LANES & 1 == 1
        members = named & (self.states[threads] != EXITED)
        if not named[first % 32] or (it.name == "mma" and not members.all()):
            raise Fault("a thread is not among the members, or part of the warp has exited")
        is_here = (self.states[threads] == IN_WARP) & (self.counters[threads] == counter)
        if (members & ~(is_here & (masks == masks[first % 32]))).any():
            return False
        if it.name == "shfl":
            results = [warp.shuffle(it.modifiers[1], members, *(each[0] for each in operands[1:4]))]
        elif it.name == "vote" and "ballot" in it.modifiers:
            results = [warp.ballot(members, operands[1][0])]
        elif it.name == "redux":
            results = [warp.reduce(it.modifiers[1], it.modifiers[2], members, operands[1][0])]
        elif it.name == "mma":
            results = warp.multiply(it.modifiers, *operands[1:])
        elif it.name == "bar":
            results = []
        else:
            raise NotImplementedError(it.text)
        for target, values in zip(it.operands[0], results, strict=False):
            self.write(target, threads[members], values[members])
        self._release(threads[members])
        return True

    def _meet_at_barriers(self) -> bool:
        states = self.states.reshape(-1, self.padded)
        arrived = (states == AT_BARRIER) & (states >= AT_BARRIER).all(axis=1, keepdims=True)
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
    except Fault as fault:
        raise Fault(f"{fault}: {machine.current.text}") from None
