"""Serves the `emulator` device of the Loom tools: one JSON request a line, and one reply to each.

  {"load": BUFFER}                    reads a code object; the reply's value stands for it
  {"launch": CODE, "kernel": NAME, "grid": [X, Y, Z], "workgroup": [X, Y, Z], "arguments": [...]}
                                      runs a kernel; the reply's value counts its instructions
  {"trace": CODE, the rest of a launch, "groups": [[X, Y, Z], ...], "limit": N, "output": FILE,
   "probe": null or {"waves": [...], "instructions": N}}
                                      writes what `hsaco_emu/trace.py` says, and changes no buffer

An argument is a list of bytes, null for a null pointer, or a BUFFER: {"file", "start", "length"}
are an allocation, which is changed in place, and "offset" is the byte of it that is pointed to.
A reply is {"done": VALUE}, {"fault": MESSAGE}, {"trap": {"message", "m0", "workgroup"}} or
{"refused": MESSAGE}. A fault of an instruction is {"fault_at": {"message", "address"}}.
"""

import json
import signal
import sys
from mmap import ACCESS_COPY, ACCESS_WRITE, mmap
from pathlib import Path
from typing import Any

from hsaco_emu import Argument, CodeObject, EmulatorError, Fault, Launch, Pointer, Trap, run
from hsaco_emu.trace import Probe, trace

#: The client keeps the time limit.
UNLIMITED = 2**62


def allocation(buffer: dict[str, Any], access: int = ACCESS_WRITE) -> memoryview:
    with Path(buffer["file"]).open("r+b") as file:
        pages = mmap(file.fileno(), 0, access=access)
    return memoryview(pages)[buffer["start"] :][: buffer["length"]]


def unpack(arguments: list[Any], access: int = ACCESS_WRITE) -> list[Argument]:
    buffers = [each for each in arguments if isinstance(each, dict)]
    files = {each["file"]: allocation(each, access) for each in buffers}

    def unpack_one(argument: Any) -> Argument:
        if isinstance(argument, dict):
            return Pointer(files[argument["file"]], argument["offset"])
        return bytes(8) if argument is None else bytes(argument)

    return [unpack_one(argument) for argument in arguments]


def write_trace(request: dict[str, Any], code: CodeObject) -> int:
    launch = Launch(tuple(request["grid"]), tuple(request["workgroup"]), 0, request["limit"])
    arguments = unpack(request["arguments"], ACCESS_COPY)
    chosen = list(map(tuple, request["groups"])), request["probe"] and Probe(**request["probe"])
    with Path(request["output"]).open("wb") as file:
        trace((code, request["kernel"]), launch, arguments, chosen, file)
        return file.tell()


def answer(request: dict[str, Any], loaded: list[CodeObject]) -> int:
    if "load" in request:
        loaded.append(CodeObject(allocation(request["load"]).tobytes(), keeps_variables=True))
        return len(loaded) - 1
    if "trace" in request:
        return write_trace(request, loaded[request["trace"]])
    launch = Launch(tuple(request["grid"]), tuple(request["workgroup"]), 0, UNLIMITED)
    code = loaded[request["launch"]]
    return run(code, request["kernel"], launch, unpack(request["arguments"])).total


def main() -> None:
    # An interrupt reaches the client too, and needs no traceback from here.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    loaded: list[CodeObject] = []
    for line in sys.stdin:
        reply: dict[str, object]
        try:
            reply = {"done": answer(json.loads(line), loaded)}
        except Trap as trap:
            reply = {"trap": {"message": str(trap), "m0": trap.m0, "workgroup": trap.workgroup}}
        except Fault as fault:
            placed = {"message": str(fault), "address": fault.address}
            is_placed = fault.address is not None and fault.address >= 0
            reply = {"fault_at": placed} if is_placed else {"fault": str(fault)}
        except (EmulatorError, OSError) as error:
            reply = {"refused": str(error)}
        print(json.dumps(reply), flush=True)


if __name__ == "__main__":
    main()
