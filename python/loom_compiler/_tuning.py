"""Drives `loom-tune`, and has an executor judge its variants. runtime/src/tune has the protocol."""

import json
import subprocess
from collections.abc import Iterator, Sequence
from concurrent.futures import Executor, as_completed
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import chain
from tempfile import TemporaryFile
from typing import Any

from ._diagnostics import Error, placeless, warn
from ._program import Program
from ._tools import call, command, conclude

TOOL = "loom-tune"


@dataclass(frozen=True, kw_only=True)
class Ranking:
    """The result of a search."""

    #: The swept and chosen values of the best variant, to add to the `config` of the search.
    config: dict[str, Any]
    #: Every variant with its `config`, its `state`, and its time or its `failure`, the best first.
    variants: list[dict[str, Any]] = field(repr=False)
    #: The variants that the budget left no time for.
    untried: int


def judge(program: Program, subject: Sequence[str], job: str) -> bytes:
    """A task of the executor, which may run on another machine."""
    with program.staged() as (_, sources):
        words = command(TOOL, [*sources, *subject, f"--judge={job}"])
        result = subprocess.run(words, stdin=subprocess.DEVNULL, capture_output=True)
    if result.returncode:
        conclude(program, TOOL, result.returncode, result.stderr)
    return result.stdout


def _verdicts(
    executor: Executor, program: Program, subject: Sequence[str], request: dict[str, Any]
) -> Iterator[bytes]:
    futures = [executor.submit(judge, program, subject, job) for job in request["jobs"]]
    try:
        ended = as_completed(futures, request["seconds"])
        while True:
            try:
                future = next(ended)
            except (StopIteration, TimeoutError):
                return
            yield future.result()
    finally:
        for future in futures:
            future.cancel()


def _delegate(
    executor: Executor, program: Program, subject: Sequence[str], flags: Sequence[str]
) -> None:
    carried, pipe = program.carried(), subprocess.PIPE
    words = command(TOOL, [*flags, "--delegate"])
    with TemporaryFile() as stderr:
        tool = subprocess.Popen(words, stdin=pipe, stdout=pipe, stderr=stderr)
        # A tool that has stopped listening says why on standard error.
        with suppress(BrokenPipeError), tool:
            assert tool.stdin and tool.stdout
            try:
                for line in tool.stdout:
                    verdicts = _verdicts(executor, carried, subject, json.loads(line))
                    for verdict in chain(verdicts, [b"\n"]):
                        tool.stdin.write(verdict)
                        tool.stdin.flush()
            except BaseException:
                tool.kill()
                raise
        stderr.seek(0)
        conclude(program, TOOL, tool.returncode, stderr.read())


def tune(
    program: Program, subject: Sequence[str], search: Sequence[str], executor: Executor | None
) -> Ranking:
    """`subject` are the flags that judge a variant, and `search` those that say which to try."""
    with program.staged() as (folder, sources):
        output = folder / "ranking"
        flags = [*sources, *subject, *search, f"--output={output}"]
        try:
            if executor is None:
                call(program, TOOL, flags)
            else:
                _delegate(executor, program, subject, flags)
        except Error as error:
            dropped = json.loads(output.read_bytes())["variants"] if output.exists() else []
            reasons = [f"{it['config']}: {it['failure']['text'].rstrip()}" for it in dropped]
            raise Error([*error.diagnostics, *map(placeless, reasons)]) from None
        document = json.loads(output.read_bytes())
    if document["emulation_timed_out"]:
        warn("the emulator ran out of time, so the best variant's machine code is not checked")
    variants = document["variants"]
    return Ranking(
        config=variants[0]["config"], variants=variants, untried=document["untried_count"]
    )
