"""Text tables, as people save them."""

import io
import re
from collections.abc import Collection
from pathlib import Path

import pandas as pd

_SEPARATORS = ("\t", ";", ",", "|")
_FILLER = ' "' + "".join(_SEPARATORS)


def read_text_table(path: Path, known: Collection[str]) -> pd.DataFrame:
    """A table whose header names some of the `known` columns, with lower-case labels.

    Titles above the header, empty rows and `#` comments are skipped. The column `event` stays
    text. The index holds each row's line number.
    """
    lines = path.read_text(encoding="utf-8-sig").split("\n")
    start, separator, labels = _find_header(lines, known)
    rows = {
        number: line
        for number, line in enumerate(lines[start + 1 :], start + 2)
        if line.strip(_FILLER) and not line.lstrip(' "').startswith("#")
    }
    if not rows:
        raise ValueError("the table has a header but no rows.")
    table = pd.read_csv(
        # Skipped lines stay as empty ones, so that pandas's errors give the file's line numbers.
        io.StringIO("\n".join(rows.get(number + 1, "") for number in range(len(lines)))),
        sep=separator,
        header=None,
        dtype={labels.index("event"): str} if "event" in labels else None,
        keep_default_na=False,
        skipinitialspace=True,
        low_memory=False,
    )
    surplus = table.iloc[:, len(labels) :]
    if len(table) != len(rows) or table.shape[1] < len(labels) or (surplus != "").any(axis=None):
        raise ValueError(f"the rows do not have the {len(labels)} fields of the header {labels}.")
    table = table.iloc[:, : len(labels)].set_axis(labels, axis=1).set_axis(list(rows), axis=0)
    for label in known:
        if labels.count(label) > 1:
            raise ValueError(f"the header names the column {label!r} more than once.")
        if label in labels:
            table[label] = _numbers(table[label])
    return table


def _find_header(lines: list[str], known: Collection[str]) -> tuple[int, str, list[str]]:
    """The index, separator and labels of the line above the data that names most known columns."""
    best, most = None, 0
    for index, line in enumerate(lines):
        header = line.lstrip("# ").rstrip(_FILLER.replace('"', ""))
        separator = next((mark for mark in _SEPARATORS if mark in header), r"\s+")
        fields = re.split(separator.replace("|", r"\|"), header)
        labels = [field.strip(' "').lower().replace(" ", "_") for field in fields]
        if (named := len(set(labels) & set(known))) >= max(most, 1):
            best, most = (index, separator, labels), named
        elif most > 1 and re.search(r"\d", line) and not line.lstrip().startswith("#"):
            break
    if best is None:
        first = next((line[:200] for line in lines if line.strip()), None)
        found = "the file is empty" if first is None else f"the file begins with {first!r}"
        raise ValueError(f"no line names any of the columns {list(known)}: {found}.")
    return best


def _numbers(column: pd.Series) -> pd.Series:
    numbers = pd.to_numeric(column, errors="coerce")
    if numbers.isna().any():
        line = numbers.isna().idxmax()
        value = str(column[line])
        hint = " Use a decimal point and no thousands separator." if "," in value else ""
        raise ValueError(f"line {line}: {column.name!r} is {value!r}, which is no number.{hint}")
    return numbers
