"""Loads, stores and atomics, on the values of their registers."""

import re
from functools import cache
from typing import NamedTuple

import numpy as np

from .arithmetic import operation
from .formats import TYPES, Array, decode, encode, flushed, size_of
from .memory import Fault, Memory, are_in

_ORDERING = "volatile|weak|relaxed|acquire|release|acq_rel|cta|cluster|gpu|sys"
_TRANSFER = r"(ld|st)(?:\.(global|shared|local|param))?(\.nc)?(?:\.v([248]))?\.([bus]8|[busf]\d\d)"
_ATOMIC = (
    r"(?:atom|red)(?:\.(global|shared))?\.(cas|exch|add|and|or|xor|min|max)(?:\.noftz)?\.(\w+)"
)


class Transfer(NamedTuple):
    space: str
    is_stale: bool
    lanes: int
    type: str


def _match(pattern: str, opcode: str) -> re.Match[str]:
    """Memory is always coherent here, so an ordering and its scope change nothing."""
    if found := re.fullmatch(pattern, re.sub(rf"\.({_ORDERING})(?=\.)", "", opcode)):
        return found
    raise NotImplementedError(opcode)


@cache
def _transfer(opcode: str) -> Transfer:
    _, space, cached, lanes, type = _match(_TRANSFER, opcode).groups()
    return Transfer(space or "generic", bool(cached), int(lanes or 1), type.replace("f", "b"))


def load(memory: Memory, opcode: str, threads: Array, addresses: Array) -> list[Array]:
    space, is_stale, lanes, type = _transfer(opcode)
    loaded = memory.load(space, threads, addresses, lanes * size_of(type), is_stale)
    return list(loaded.view(TYPES[type]).T.astype(np.uint64))


def store(
    memory: Memory, opcode: str, threads: Array, addresses: Array, sources: list[Array]
) -> None:
    space, _, lanes, type = _transfer(opcode)
    if lanes != len(sources) or space == "param":
        raise NotImplementedError(opcode)
    values = np.empty((threads.size, lanes), TYPES[type])
    values.T[...] = sources
    memory.store(space, threads, addresses, values.view(np.uint8))


def _turns(keys: Array) -> list[Array]:
    """Sets of positions whose keys differ. Those with equal keys come in their order."""
    order = np.argsort(keys, kind="stable")
    ranks = np.arange(keys.size) - np.searchsorted(keys[order], keys[order])
    return np.split(order[np.argsort(ranks, kind="stable")], np.cumsum(np.bincount(ranks))[:-1])


def _flushing_sum(a: Array, b: Array) -> Array:
    return encode(flushed(flushed(decode(a, "f32")) + flushed(decode(b, "f32"))), "f32")


def atomic(
    memory: Memory, opcode: str, threads: Array, addresses: Array, sources: list[Array]
) -> Array:
    """The old values. In global memory, `add.f32` flushes subnormal operands and results."""
    named, name, type = _match(_ATOMIC, opcode).groups()
    space, size = named or "generic", size_of(type)
    if are_in("local", addresses).any():
        raise Fault("an atomic is in local memory")
    is_global = are_in("global", addresses) & (space != "shared")
    owners = np.where(is_global, 0, memory.owners["shared"][threads])
    _, places = np.unique(addresses, return_inverse=True)
    results = np.empty(threads.size, np.uint64)
    for turn in _turns(owners * threads.size + places):
        loaded = memory.load(space, threads[turn], addresses[turn], size)
        results[turn] = old = loaded.view(f"u{size}")[:, 0].astype(np.uint64)
        given = sources[-1][turn]
        if name == "cas":
            new = np.where(old == sources[0][turn].astype(f"u{size}"), given, old)
        elif name == "exch":
            new = given
        else:
            [new] = operation(f"{name}.{type}").apply(old, given)
        if (name, type) == ("add", "f32"):
            new = np.where(is_global[turn], _flushing_sum(old, given), new)
        stored = new.astype(f"u{size}")[:, None].view(np.uint8)
        memory.store(space, threads[turn], addresses[turn], stored)
    return results
