"""Text tables, as people save them."""

import io
import re
from collections.abc import Collection, Iterator
from itertools import chain, islice
from pathlib import Path
from typing import IO

import pandas as pd

from sirenppl.readers.files import open_text

_SEPARATORS = ("\t", ";", ",", "|")
MAX_LINE, MAX_VALUES = 1_000_000, 500_000_000
_HEADER_LINES, _CHUNK_LINES = 1000, 100_000
NAMES = re.compile(r"event|.*name|id(_.*)?")
"""The labels of columns that are text, even if they look like numbers."""
# A row that begins with a spreadsheet's error, such as #N/A, is no comment.
_COMMENT = re.compile(r'[ "]*#(?!N/A|[A-Z/0]+[!?]|#+"?[,;\t])')
_SPACES = r"\s+"
_UNIT = re.compile(r"_*[(\[].*|_(deg|rad|kms)$")
_FILLER = ' "' + "".join(_SEPARATORS)


def read_text_table(path: Path, known: Collection[str]) -> pd.DataFrame:
    """A whole table as `text_chunks` reads it, with numbers in the `known` columns."""
    chunks, count = [], 0
    for chunk in text_chunks(path, known, _CHUNK_LINES):
        if (count := count + chunk.size) > MAX_VALUES:
            raise ValueError(f"a text table is limited to {MAX_VALUES:,} values: save it as HDF5.")
        chunks.append(chunk.assign(**{k: _numbers(chunk[k]) for k in known if k in chunk}))
    return pd.concat(chunks)


def text_chunks(path: Path, known: Collection[str], size: int) -> Iterator[pd.DataFrame]:
    """A table whose header names some of the `known` columns, with lower-case labels.

    Titles above the header, empty rows and `#` comments are skipped. Columns of names stay text.
    The index holds each row's line number.
    """
    with open_text(path) as file:
        lines = (line.rstrip("\n") for line in iter(lambda: _line(file), ""))
        head = list(islice(lines, _HEADER_LINES))
        start, separator, labels = _find_header(head, known)
        if twice := [label for label in known if labels.count(label) > 1]:
            raise ValueError(f"the header names the column {twice[0]!r} more than once.")
        numbered = enumerate(chain(head[start + 1 :], lines), start + 2)
        rows = (row for row in numbered if row[1].strip(_FILLER) and not _COMMENT.match(row[1]))
        if not (chunk := dict(islice(rows, size))):
            raise ValueError("the table has a header but no rows.")
        while chunk:
            yield _parse(chunk, separator, labels)
            chunk = dict(islice(rows, size))


def _line(file: IO[str]) -> str:
    if len(line := file.readline(MAX_LINE)) == MAX_LINE:
        raise ValueError(f"a line has over {MAX_LINE:,} characters, so this is no table.")
    return line


def _parse(rows: dict[int, str], separator: str, labels: list[str]) -> pd.DataFrame:
    # Skipped lines stay as empty ones, so that pandas's errors give the file's line numbers.
    lines = "\n".join(rows.get(number, "") for number in range(min(rows), max(rows) + 1))
    table = pd.read_csv(
        io.StringIO("\n" * (min(rows) - 1) + lines),
        sep=separator,
        header=None,
        dtype={k: str for k, label in enumerate(labels) if NAMES.fullmatch(label)},
        keep_default_na=False,
        skipinitialspace=True,
        low_memory=False,
    )
    surplus = table.iloc[:, len(labels) :]
    if len(table) != len(rows) or table.shape[1] < len(labels) or (surplus != "").any(axis=None):
        raise ValueError(f"the rows do not have the {len(labels)} fields of the header {labels}.")
    table = table.iloc[:, : len(labels)].set_axis(labels, axis=1).set_axis(list(rows), axis=0)
    # Between spaces, an empty cell would move the later ones into the wrong columns.
    if separator == _SPACES and (is_short := table.iloc[:, -1] == "").any():
        raise ValueError(f"line {is_short.idxmax()} has fewer fields than the header {labels}.")
    return table


def _find_header(lines: list[str], known: Collection[str]) -> tuple[int, str, list[str]]:
    """The index, separator and labels of the line above the data that names most known columns."""
    best, most = None, 0
    for index, line in enumerate(lines):
        header = line.lstrip("# ").rstrip(_FILLER.replace('"', ""))
        separator = next((mark for mark in _SEPARATORS if mark in header), _SPACES)
        if separator == _SPACES:
            header = re.sub(r"\s+(?=[(\[])", "_", header)
        fields = re.split(separator.replace("|", r"\|"), header)
        labels = [field.strip(' "').lower().replace(" ", "_") for field in fields]
        if (
            named := len({*labels, *(_UNIT.sub("", label) for label in labels)} & set(known))
        ) >= max(most, 1):
            best, most = (index, separator, labels), named
        elif most > 1 and re.search(r"\d", line) and not line.lstrip().startswith("#"):
            break
    if best is None:
        first = next((line[:200] for line in lines if line.strip()), None)
        found = "the file is empty" if first is None else f"the file begins with {first!r}"
        raise ValueError(f"no line names any of the columns {list(known)[:12]}: {found}.")
    return best


def _numbers(column: pd.Series) -> pd.Series:
    numbers = pd.to_numeric(column, errors="coerce")
    if numbers.isna().any():
        line = numbers.isna().idxmax()
        value = str(column[line])
        hint = " Use a decimal point and no thousands separator." if "," in value else ""
        raise ValueError(f"line {line}: {column.name!r} is {value!r}, which is no number.{hint}")
    return numbers
