"""Comparisons as text for a terminal, as tables for a paper, and as a page on which to look at the cases."""

import io
import re
from collections.abc import Callable, Iterator, Sequence

from rich.cells import cell_len

from plato2.experiments.compare import Comparison
from plato2.experiments.report import markdown_text, render
from plato2.experiments.report.errors import breakdowns, wins
from plato2.experiments.report.parts import Estimate, Group, Row, Section, Table, named, p_value
from plato2.storage.tables import write_rows

_READING = (
    "± is the standard deviation over seeds. Brackets hold 95% intervals over seeds and cases. A difference compares "
    "each case with itself, and its p is corrected by Holm's method for all the differences in its table."
)
_MORE_IS_BETTER = ("BLEU", "DIST", "R@", "MAP", "accuracy")
_LATEX = {sign: f"\\{sign}" for sign in "&%$#_{}"} | {"−": "$-$", "±": r"$\pm$", "[": "{[}", "]": "{]}", "*": "{*}"}
_LATEX |= {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
_LATEX |= {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}"}


def as_text(comparisons: Sequence[Comparison]) -> str:
    lines: list[str] = []
    for comparison in comparisons:
        lines += _differing_settings(comparison)
        if not (table := comparison.table).groups:
            lines += ["", f"No run of {table.title} was scored."]
        for group in table.groups:
            columns, grid = _columns(table, group), []
            for row in group.rows:
                cells = [row.cells.get(column) for column in columns]
                grid.append([_label(row), *(f"{_mean(one, table, row)} {_range(one, table, row)}" for one in cells)])
                grid += _p_rows(cells)
            lines += ["", _caption(group), *_aligned([["", *_headings(columns, group)], *grid])]
        lines += ["", table.note, ""] if table.note else [""]
    return "\n".join([*lines, _READING, ""])


def as_markdown(comparisons: Sequence[Comparison]) -> str:
    lines = []
    for table, group in _groups(comparisons):
        head, *rows = _paper_rows(table, group, markdown_text, "**{}**")
        rule = ["---", *["--:"] * (len(head) - 1)]
        lines += [markdown_text(_caption(group)), "", *(f"| {' | '.join(row)} |" for row in [head, rule, *rows]), ""]
    return "\n".join([*lines, markdown_text(" ".join([_READING, *(one.table.note for one in comparisons)])), ""])


def as_latex(comparisons: Sequence[Comparison]) -> str:
    lines = [r"% Needs \usepackage{booktabs}"]
    for table, group in _groups(comparisons):
        grid = _paper_rows(table, group, _latex_text, r"\textbf{{{}}}")
        head, *rows = (" & ".join(row) + r" \\" for row in grid)
        if len(rows) > (scores := sum(row.kind != "derived" for row in group.rows)):
            rows.insert(scores, r"\midrule")
        caption = _latex_text(f"{_caption(group)}. {_READING} {table.note}")
        lines += [r"\begin{table}", r"\centering\small", rf"\caption{{{caption}}}"]
        lines += [rf"\begin{{tabular}}{{l{'r' * (len(grid[0]) - 1)}}}", r"\toprule", head, r"\midrule", *rows]
        lines += [r"\bottomrule", r"\end{tabular}", r"\end{table}", ""]
    return "\n".join(lines)


def as_csv(comparisons: Sequence[Comparison]) -> str:
    """A row for each figure, unrounded."""
    columns = ["task", "set", "system", "kind", "seeds", "metric", "value", "sd", "low", "high", "p", "p_holm"]
    kinds = {"ours": "system", "derived": "difference"}
    rows = [
        [
            *(table.title, group.title, row.label, kinds.get(row.kind, row.kind), row.seeds, named(name, group.among)),
            *(cell.value, cell.spread, *(cell.interval or (None, None)), cell.p, cell.holm),
        ]
        for table, group in _groups(comparisons)
        for row in group.rows
        for name in table.columns
        if (cell := row.cells.get(name))
    ]
    write_rows(text := io.StringIO(newline=None), columns, rows)
    return text.getvalue()


def as_html(comparisons: Sequence[Comparison]) -> str:
    sections = [
        Section(one.table.title, one.table.title, [one.table, *breakdowns(one.systems)], wins=[*wins(one.systems)])
        for one in comparisons
        if one.table.groups
    ]
    several = any(len(seeds.runs) > 1 for one in comparisons for seeds in one.systems.values())
    return render("compare.html", sections=sections, several_seeds=several)


FORMATS = {"text": as_text, "markdown": as_markdown, "latex": as_latex, "csv": as_csv, "html": as_html}


def _groups(comparisons: Sequence[Comparison]) -> Iterator[tuple[Table, Group]]:
    return ((one.table, group) for one in comparisons for group in one.table.groups)


def _paper_rows(table: Table, group: Group, escape: Callable[[str], str], bold: str) -> list[list[str]]:
    """The best of a column is bold. To keep the table narrow, only a difference has its interval, on a further row."""
    columns, scored = _columns(table, group), [row for row in group.rows if row.kind != "derived"]
    best = {
        name: max(round(row.cells[name].value, table.digits) for row in scored if name in row.cells)
        for name in columns
        if name.startswith(_MORE_IS_BETTER) and len(scored) > 1
    }
    grid = [["", *map(escape, _headings(columns, group))]]
    for row in group.rows:
        cells, line = [row.cells.get(name) for name in columns], [escape(_label(row))]
        for name, cell in zip(columns, cells, strict=True):
            is_best = cell and row.kind != "derived" and round(cell.value, table.digits) == best.get(name)
            line.append((bold if is_best else "{}").format(escape(_mean(cell, table, row).replace("-", "−"))))
        grid.append(line)
        if row.kind == "derived":
            ranges = ["95% interval", *(_range(cell, table, row).replace("-", "−") for cell in cells)]
            grid += [list(map(escape, further)) for further in (ranges, *_p_rows(cells))]
    return grid


def _columns(table: Table, group: Group) -> list[str]:
    return [column for column in table.columns if any(column in row.cells for row in group.rows)]


def _headings(columns: Sequence[str], group: Group) -> list[str]:
    return [named(column, group.among) for column in columns]


def _caption(group: Group) -> str:
    return ", ".join(filter(None, (group.title, group.note)))


def _label(row: Row) -> str:
    return f"{row.label} ({row.seeds} seeds)" if (row.seeds or 0) > 1 else row.label


def _number(value: float, table: Table, row: Row) -> str:
    return f"{round(value, table.digits) + 0.0:{'+' * (row.kind == 'derived')}.{table.digits}f}"  # never "-0.0"


def _mean(cell: Estimate | None, table: Table, row: Row) -> str:
    if cell is None:
        return ""
    has_spread = cell.spread is not None and row.kind != "baseline"
    return _number(cell.value, table, row) + (f" ± {cell.spread:.{table.digits}f}" if has_spread else "")


def _range(cell: Estimate | None, table: Table, row: Row) -> str:
    return f"[{', '.join(_number(end, table, row) for end in cell.interval)}]" if cell and cell.interval else ""


def _p_rows(cells: Sequence[Estimate | None]) -> list[list[str]]:
    values = [p_value(cell.holm) if cell and cell.holm is not None else "" for cell in cells]
    return [["corrected p", *values]] if any(values) else []


def _latex_text(text: str) -> str:
    return re.sub(r"\s+", " ", text).strip().translate(str.maketrans(_LATEX))


def _differing_settings(comparison: Comparison) -> Iterator[str]:
    runs = {label: seeds.first for label, seeds in comparison.systems.items() if seeds.first.is_trained}
    choices, data = [run.choices for run in runs.values()], [run.record["data"] for run in runs.values()]
    for one, label in zip(choices, runs, strict=True):
        one["seed"] = ", ".join(str(run.settings.get("seed")) for run in comparison.systems[label].runs)
    rows = [
        [key, *("–" if one.get(key) is None else str(one[key]) for one in choices)]
        for key in dict.fromkeys(key for one in choices for key in one)
        if any(one.get(key) != choices[0].get(key) for one in choices)
    ]
    if any(one != data[0] for one in data):
        rows.append(["data", *(f"as {list(runs)[data.index(one)]}" for one in data)])
    task = comparison.table.title
    yield from (
        _aligned([[f"Settings of {task} that differ", *runs], *rows]) if rows else [f"{task}: no setting differs"]
    )


def _aligned(rows: Sequence[Sequence[str]]) -> Iterator[str]:
    widths = [max(map(cell_len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        yield "  ".join(cell + " " * (width - cell_len(cell)) for cell, width in zip(row, widths, strict=True)).rstrip()
