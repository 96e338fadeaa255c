"""Imports IREE's dispatches as Loom kernels. It needs the package `iree-base-compiler`.

python -m loom_compiler.iree dispatches.mlir -o kernels.loom
"""

import argparse
import os
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from ._diagnostics import Error, placeless
from ._program import Program
from ._tools import call

__all__ = ["import_dispatches"]


def import_dispatches(source: str | os.PathLike[str], *, kernel: str | None = None) -> str:
    """Loom text with a kernel for each export of IREE's executables, or for the one named `kernel`.

    `source` is MLIR text as a `str`, or the `Path` of a file. Raises `Error` if it is refused.
    """
    try:
        from iree.compiler import ir
    except ImportError:
        raise Error([placeless("this needs IREE: pip install iree-base-compiler")]) from None
    from ._iree_dispatches import Input, dispatches
    from ._iree_kernels import Writer

    given = Input("source.mlir" if isinstance(source, str) else os.fspath(source))
    try:
        text = source if isinstance(source, str) else Path(source).read_text("utf-8-sig")
    except (OSError, UnicodeError) as error:
        raise Error([placeless(f"cannot read {given.name}: {error}")]) from None
    writer, processors = Writer(given), set()
    with ir.Context(), ir.Location.unknown():
        for dispatch in dispatches(given, text, kernel):
            writer.dispatch(dispatch)
            processors |= {dispatch.processor} - {None}
    if len(processors) > 1:
        raise given.error(None, "its dispatches are for several GPUs, so choose one with --kernel")

    with TemporaryDirectory(prefix="loom-") as folder:
        stock, raised = Path(folder, "kernels.mlir"), Path(folder, "kernels.loom")
        stock.write_text(writer.text)
        options = " ".join(["isolate=true", *(f"target={it}" for it in processors)])
        try:
            call(
                Program({}),
                "loom-opt",
                [str(stock), f"--loom-raise={options}", f"--output={raised}"],
            )
        except Error as error:
            first = error.diagnostics[0]
            if first.file != str(stock) or not first.line:
                raise
            # The older MLIR does not know an op or an attribute.
            line = writer.text.splitlines()[first.line - 1]
            raise given.error(line.rpartition(" loc(")[2], first.message) from None
        return raised.read_text()


def _write(path: Path, text: str) -> None:
    """A file is replaced whole or not at all."""
    if path.exists() and not path.is_file():
        path.write_text(text)
        return
    path = path.resolve()
    with TemporaryDirectory(dir=path.parent) as folder:
        Path(folder, path.name).write_text(text)
        Path(folder, path.name).replace(path)


def _main() -> int:
    parser = argparse.ArgumentParser(
        prog="python -m loom_compiler.iree", description="Imports IREE's dispatches as Loom."
    )
    parser.add_argument("input", type=Path, help="MLIR text with IREE's executables")
    parser.add_argument("-o", "--output", type=Path, help="[default: standard output]")
    parser.add_argument("--kernel", help="the export to import [default: all]")
    flags = parser.parse_args()
    try:
        if flags.output and flags.output.resolve() == flags.input.resolve():
            raise Error([placeless(f"{flags.output} is the input, and is not overwritten")])
        text = import_dispatches(flags.input, kernel=flags.kernel)
        if flags.output:
            _write(flags.output, text)
        else:
            sys.stdout.write(text)
    except (Error, OSError) as error:
        message = str(error)
        print(message if "error:" in message else f"error: {message}", file=sys.stderr)
        return 1
    return 0


if __name__ == "__main__":
    sys.exit(_main())
