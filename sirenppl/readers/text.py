"""Text tables, as people save them. This finds the header and the rows; pandas reads the cells."""

import io
import re
from collections.abc import Collection, Iterator
from itertools import chain, islice
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from sirenppl.readers.files import UNKNOWN_FORMAT, open_text
from sirenppl.readers.table_columns import (
    NAMES,
    NO_VALUE,
    Table,
    as_numbers,
    known_labels,
    with_unit,
)

type Rows = dict[int, str]
"""Lines by their numbers."""

MAX_LINE = 1_000_000
MAX_UNLABELLED_ROWS = 10_000_000
_HEADER_LINES = 1000
_SEPARATORS = ("\t", ";", ",", "|")
_SPACES = r"\s+"
_FILLER = ' "' + "".join(_SEPARATORS)
# A row that begins with a spreadsheet's error, such as #N/A, is no comment.
_COMMENT = re.compile(r'[ "]*#(?!N/A|[A-Z/0]+[!?]|#+"?[,;\t])')
_RULE = re.compile(r"[\s,;|+:]*[-=]{2}[-=\s,;|+:]*")
_NUMBER = re.compile(r"[-+\N{MINUS SIGN}]?\.?\d")


class _Header(NamedTuple):
    number: int
    line: str
    separator: str
    labels: list[str]


def text_chunks(path: Path, known: Collection[str], size: int) -> Iterator[Table]:
    """A table whose header names some of the `known` columns.

    Titles above the header, empty rows, rules and `#` comments are skipped. A row of units may
    follow the header. Columns of names stay text, and spaces in labels become underscores.
    """
    lines = numbered_lines(path)
    head = dict(islice(lines, _HEADER_LINES))
    header = _find_header(head, known)
    below = {number: line for number, line in head.items() if number > header.number}
    rule = next((line for line in islice(below.values(), 3) if _RULE.fullmatch(line)), "")
    rows = (row for row in chain(below.items(), lines) if is_row(row[1]))
    if not (chunk := dict(islice(rows, size + 1))):
        raise ValueError("the table has a header but no rows.")
    # Archives put the units between the header and the rule.
    is_above_rule = bool(rule) and below.get(min(chunk) + 1) == rule
    if units := _units(chunk[min(chunk)], header, rule if is_above_rule else "", known):
        del chunk[min(chunk)]
    while chunk:
        cells = _cells(chunk, header, rule)
        columns = {k: with_unit(v.to_numpy(), units.get(k)) for k, v in cells.items()}
        yield Table(columns, np.array(list(chunk)))
        chunk = dict(islice(rows, size))


def read_numbers(path: Path, *, allow_missing: bool) -> Table:
    """Columns of numbers without labels, as "column 1" and so on. `meta` has any "titles" above."""
    rows: Rows = {}
    titles = []
    for number, line in numbered_lines(path):
        if is_row(line) and (rows or _is_mostly_numbers(line)):
            rows[number] = re.sub(r"\s+#.*", "", line)
        elif not rows and number < _HEADER_LINES:
            titles.append(line)
        if number > MAX_UNLABELLED_ROWS:
            raise ValueError(f"it has over {MAX_UNLABELLED_ROWS:,} lines, which is the limit.")
    if not rows:
        return Table({})
    separator = _separator(first := rows[min(rows)].strip().rstrip(",;"))
    separator = _SPACES if separator == "\t" else separator  # The two are often mixed.
    labels = [f"column {index + 1}" for index in range(len(_fields(first, separator)))]
    cells = _split(rows, _Header(0, " ", separator, labels), separator)
    table = Table({k: v.to_numpy() for k, v in cells.items()}, np.array(list(rows)))
    columns = {label: as_numbers(table, label, allow_missing=allow_missing) for label in table}
    return Table(columns, table.lines, {"titles": "\n".join(titles)})


def _is_mostly_numbers(line: str) -> bool:
    fields = re.findall(r'[^\s,;|"]+', line.partition(" #")[0])
    numbers = [field for field in fields if _NUMBER.match(field) or field.lower() == "nan"]
    return 2 * len(numbers) >= len(fields)


def numbered_lines(path: Path) -> Iterator[tuple[int, str]]:
    with open_text(path) as file:
        for number, line in enumerate(iter(lambda: file.readline(MAX_LINE), ""), 1):
            if len(line) == MAX_LINE:
                raise ValueError(f"a line has over {MAX_LINE:,} characters, so this is no table.")
            if "\0" in line:
                raise ValueError(f"line {number} holds a NUL character: {UNKNOWN_FORMAT}")
            yield number, line.rstrip("\n")


def is_row(line: str) -> bool:
    return bool(line.strip(_FILLER)) and not _COMMENT.match(line) and not _RULE.fullmatch(line)


def _find_header(lines: Rows, known: Collection[str]) -> _Header:
    """The line above the data that names most known columns."""
    best = None
    most = 0
    for number, line in lines.items():
        text = line.lstrip("# ").rstrip(_FILLER.replace('"', ""))
        separator = _separator(text)
        if separator == _SPACES:
            text = re.sub(r"\s+(?=[(\[])", "_", text)
        labels = [field.replace(" ", "_") for field in _fields(text, separator)]
        if (named := len(set(known_labels(labels, known)))) >= max(most, 1):
            best = _Header(number, line, separator, labels)
            most = named
        elif most > 1 and re.search(r"\d", line) and not line.lstrip().startswith("#"):
            break
    if best is None:
        first = next((line[:200] for line in lines.values() if line.strip()), None)
        found = "the file is empty" if first is None else f"the file begins with {first!r}"
        raise ValueError(f"no line names any of the columns {list(known)[:12]}: {found}.")
    if twice := [k for k in known_labels(best.labels, known) if best.labels.count(k) > 1]:
        raise ValueError(f"the header names the column {twice[0]!r} more than once.")
    labels = [
        f"{label or 'unnamed'}_{index}" if not label or label in best.labels[:index] else label
        for index, label in enumerate(best.labels)
    ]
    return best._replace(labels=labels)


def _separator(line: str) -> str:
    unquoted = re.sub(r'"[^"]*"', "", line)
    return next((mark for mark in _SEPARATORS if mark in unquoted), _SPACES)


def _fields(line: str, separator: str) -> list[str]:
    between_quotes = r'(?=[^"]*(?:"[^"]*"[^"]*)*$)' if '"' in line else ""
    fields = re.split(separator.replace("|", r"\|") + between_quotes, line)
    return [field.strip(' "') for field in fields]


def _units(line: str, header: _Header, rule: str, known: Collection[str]) -> dict[str, str]:
    """The units by label, if this first row holds units and no numbers."""
    if header.separator != _SPACES:
        fields = _fields(line, header.separator)
    elif rule:
        fields = [line[span].strip() for span in _spans([rule])]
    else:
        fields = line.split()
    units = {k: field.strip("[]()") for k, field in zip(header.labels, fields, strict=False)}
    words = [units.get(label, "") for label in known_labels(header.labels, known)]
    is_placed = header.separator != _SPACES or len(fields) == len(header.labels)
    has_unit = any(re.match(r'"?(deg|rad|h|km|[kMG]pc|[sS]ol|M_?[sS]un|d:m)', k) for k in words)
    has_words = any(word.lower() not in NO_VALUE for word in units.values())
    is_units = is_placed and (has_unit or (rule and has_words))
    return units if is_units and not any(map(_NUMBER.match, words)) else {}


def _cells(rows: Rows, header: _Header, rule: str) -> pd.DataFrame:
    try:
        cells = _split(rows, header, header.separator)
    except ValueError:
        # In columns of fixed width, a cell may be empty or hold spaces.
        if header.separator != _SPACES or not (aligned := _tabbed(rows, header, rule)):
            raise
        cells = _split(aligned, header, "\t")
    # A bar at the left edge of the table is no column.
    return cells.iloc[:, 1:] if header.line.lstrip().startswith("|") else cells


def _split(rows: Rows, header: _Header, separator: str) -> pd.DataFrame:
    labels = header.labels
    if _has_row_names(rows, header, separator):
        labels = ["unnamed_0", *labels]
    # Skipped lines stay as empty ones, so that pandas's errors give the file's line numbers.
    lines = "\n".join(rows.get(number, "") for number in range(min(rows), max(rows) + 1))
    cells = pd.read_csv(
        io.StringIO("\n" * (min(rows) - 1) + lines),
        sep=separator,
        header=None,
        dtype={k: str for k, label in enumerate(labels) if NAMES.fullmatch(label)},
        keep_default_na=False,
        skipinitialspace=True,
        low_memory=False,
    )
    if len(cells) < len(rows) and (odd := [k for k, line in rows.items() if line.count('"') % 2]):
        raise ValueError(f"line {odd[0]} leaves a quote open. Remove any line break in a cell.")
    surplus = cells.iloc[:, len(labels) :]
    if len(cells) != len(rows) or cells.shape[1] < len(labels) or (surplus != "").any(axis=None):
        raise ValueError(
            f"the rows from line {min(rows)} do not have the {len(labels)} fields of the header "
            f"{labels}."
        )
    cells = cells.iloc[:, : len(labels)].set_axis(labels, axis=1).set_axis(list(rows), axis=0)
    # Between spaces, an empty cell would move the later ones into the wrong columns.
    if separator == _SPACES:
        for number in cells.index[cells.iloc[:, -1] == ""]:
            if len(_fields(rows[number].strip(), separator)) < len(labels):
                raise ValueError(f"line {number} has fewer fields than the header {labels}.")
    if separator == "|" or rows[min(rows)].count(f" {separator}"):
        cells = cells.apply(
            lambda column: column.str.strip() if column.dtype.kind == "O" else column
        )
    return cells


def _has_row_names(rows: Rows, header: _Header, separator: str) -> bool:
    """R's write.table and pandas's to_string begin each row with a name that has no label."""
    lines = [line.strip() for line in islice(rows.values(), 100)]
    fields = [_fields(line, separator) for line in lines]
    if not all(len(row) == len(header.labels) + 1 and row[-1] for row in fields):
        return False
    # R quotes the header and the row names, but no numbers.
    quotes = 2 * len(fields[0])
    if header.line[0] == '"' and all(k[0] == '"' and k.count('"') < quotes for k in lines):
        return True
    names = [row[0] for row in fields]
    return all(map(str.isdecimal, names)) and set(np.diff(list(map(int, names)))) == {1}


def _tabbed(rows: Rows, header: _Header, rule: str) -> Rows:
    """The rows with tabs between their cells, if they are aligned under the header."""
    labels = header.line.replace("#", " ", 1)
    spans = _spans([labels, rule, *rows.values()])
    if len(spans) != len(header.labels) or not all(labels[span].strip() for span in spans):
        return {}
    return {k: "\t".join(line[span].strip() for span in spans) for k, line in rows.items()}


def _spans(lines: list[str]) -> list[slice]:
    """The stretches of a line between the places that are blank in all of them."""
    used = np.zeros(max(map(len, lines)), np.uint8)
    for line in lines:
        used[: len(line)] |= np.frombuffer(line.encode("ascii", "replace"), np.uint8) != ord(" ")
    return [slice(*found.span()) for found in re.finditer(b"\x01+", used.tobytes())]
