"""Results as tables, aligned for a terminal or in Markdown."""

from collections.abc import Sequence

from .results import Figure, Line, Result


def number(value: float) -> str:
    """Three significant digits or so."""
    if isinstance(value, int) or abs(value) >= 100:
        return f"{value:,.0f}"
    return f"{value:.{1 if abs(value) >= 10 else 2 if abs(value) >= 1 else 3}f}"


def _with_unit(text: str, unit: str) -> str:
    return text + unit if unit in ("", "x", "%") else f"{text} {unit}"


def _verdict(figure: Figure) -> Line:
    line: Line = {"Figure": figure.name, "Measured": _with_unit(number(figure.value), figure.unit)}
    for words, limit in (("at least", figure.at_least), ("at most", figure.at_most)):
        if limit is not None:
            line["Target"] = _with_unit(f"{words} {limit:g}", figure.unit)
            line["Met"] = "NO" if figure.is_missed() else "yes"
    return line


def _table(lines: Sequence[Line], markdown: bool) -> str:
    headings = list(dict.fromkeys(heading for line in lines for heading in line))
    columns = []
    for heading in headings:
        values = [line.get(heading, "") for line in lines]
        is_numeric = heading == "Measured" or not all(isinstance(value, str) for value in values)
        cells = [heading, *(value if isinstance(value, str) else number(value) for value in values)]
        width = max(3, *map(len, cells))
        cells.insert(1, "-" * (width - 1) + (":" if markdown and is_numeric else "-"))
        columns.append([cell.rjust(width) if is_numeric else cell.ljust(width) for cell in cells])
    rows = (f"| {' | '.join(row)} |" if markdown else "  ".join(row).rstrip() for row in zip(*columns))
    return "\n".join(rows)


def render(title: str, results: Sequence[Result], markdown: bool) -> str:
    """One scenario: its measurements, its figures with their targets, and its failures."""
    measurements: list[Line] = []
    verdicts: list[Line] = []
    for result in results:
        for table, lines in ((measurements, result.lines), (verdicts, list(map(_verdict, result.figures)))):
            for index, line in enumerate(lines):
                table.append({"Protocol": result.protocol, "Row": result.row, **line} if index == 0 else line)
    parts = [f"### {title}" if markdown else f"== {title}"]
    parts += [_table(table, markdown) for table in (measurements, verdicts) if table]
    parts += [f"FAILED {result.protocol}, {result.row}: {result.failure}" for result in results if result.failure]
    return "\n\n".join(parts) + "\n"
