"""Prints tables that read well in a terminal and are Markdown too."""

from collections.abc import Sequence


def print_table(header: Sequence[str], rows: Sequence[Sequence[str]]) -> None:
    """The first column is text; the others are aligned to the right."""
    widths = [max(2, *map(len, column)) for column in zip(header, *rows, strict=True)]
    rule = ["-" * widths[0], *("-" * (width - 1) + ":" for width in widths[1:])]
    for name, *figures in (header, rule, *rows):
        cells = (each.rjust(width) for each, width in zip(figures, widths[1:], strict=True))
        print(f"| {name.ljust(widths[0])} | {' | '.join(cells)} |")
    print()


def figure(value: float) -> str:
    return f"{value:.1f}" if isinstance(value, float) else str(value)


def side_by_side(*values: float) -> str:
    return "/".join(map(figure, values))
