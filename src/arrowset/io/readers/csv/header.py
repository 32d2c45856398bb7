"""Naming the columns of a CSV file, and naming the cause when a file is not laid out as the options say.

Nothing here changes how a file is read. Each check stops the load with the option that would read it well.
"""

import re
from collections import Counter

from arrowset.io.readers.csv.dialect import Dialect, Record
from arrowset.io.readers.cursor import Cursor

_SEPARATORS = (";", "\t", "|", ",")
_NUMBER = re.compile(rb"[-+.,\d ]+")
_QUOTED = re.compile(rb'"[^"]*"')


def unique_names(fields: list[bytes]) -> list[str]:
    """The header as column names, with those of pandas for blanks and repeats: "Unnamed: 3" and "a.1"."""
    written = [field.decode() or f"Unnamed: {number}" for number, field in enumerate(fields)]
    taken, repeats, names = set(written), Counter[str](), []
    if len(taken) == len(written):
        return written
    for name in written:
        if repeats[name]:
            while f"{name}.{repeats[name]}" in taken:
                repeats[name] += 1
            taken.add(f"{name}.{repeats[name]}")
        names.append(f"{name}.{repeats[name]}" if repeats[name] else name)
        repeats[name] += 1
    return names


def _commonest_separator(cursor: Cursor, record: Record) -> str | None:
    line = _QUOTED.sub(b"", cursor.data[record.start : record.stop])
    best = max(reversed(_SEPARATORS), key=lambda separator: line.count(separator.encode()))
    return best if best.encode() in line else None


def _option(separator: str) -> str:
    return 'sep="\\t"' if separator == "\t" else f'sep="{separator}"'


def separator_remedy(cursor: Cursor, record: Record) -> str:
    """What to try for a header whose quotes make no sense."""
    separator = _commonest_separator(cursor, record) or ";"
    return f"Pass {_option(separator)} if that is the separator, or quoting=3 if quotes are ordinary text."


def check_separator(cursor: Cursor, record: Record, dialect: Dialect) -> None:
    """Refuse a first row that is plainly written with another separator than the default."""
    if announced := re.fullmatch(rb'"?sep=([ -~\t])"?\s*', cursor.data[record.start : record.stop]):
        remedy = f"Pass skiprows=1 and {_option(announced[1].decode())}."
        raise cursor.error(record.start, f"this line announces the separator, and is not the header. {remedy}")
    full_width = (mark for mark in "，；" if len(record.fields) == 1 and mark.encode() in record.fields[0])
    found = _commonest_separator(cursor, record) or next(full_width, None)
    if found not in (None, dialect.separator):
        raise cursor.error(
            record.start,
            f"the fields seem to be separated by {found!r}, not {dialect.separator!r}. "
            f"Pass {_option(found)}, or {_option(dialect.separator)} to read the file as it is.",
        )


def title_problem(header: Record, below: list[Record], default_separator: bool) -> str | None:
    """Why the first row seems to be a title, a comment or the upper half of the header."""
    if not below:
        return None
    if default_separator and len(header.fields) == 1 and len(below) > 1:
        for separator in _SEPARATORS[:-1]:
            counts = {b"".join(row.fields).count(separator.encode()) * (not row.quoted) for row in below}
            if len(counts) == 1 and counts != {0}:
                return (
                    f"this seems to be a title above rows separated by {separator!r}. Pass skiprows= and "
                    f"{_option(separator)}, or header=0 to read the file as one column."
                )
    is_comment = header.fields[0].startswith(b"#")
    if len(header.fields) == 1 and not is_comment:
        return None  # A longer row is an error of its own, which names both causes.
    names, cells = ([field for field in row.fields if field.strip()] for row in (header, below[0]))
    is_title = len(names) == 1 < len(cells) and header.fields != [b"", *names]  # pandas leaves its index unnamed.
    is_group = 1 < len(names) <= len(cells) // 2 and len(set(cells)) == len(header.fields)
    if not (is_title or (is_group and not any(map(_NUMBER.fullmatch, cells)))):
        return None
    comment = ' or comment="#"' if is_comment else ""
    return (
        f"the first row names {len(names)} of the {len(below[0].fields)} fields of the next. If it is a title, pass "
        f"skiprows= with the number of lines above the header{comment}. If it is the header, quote the fields "
        "that hold a separator, or pass header=0."
    )


def spaces_problem(header: Record) -> str | None:
    """The message for a header with a space after every separator: the text cells would keep theirs."""
    if len(header.fields) > 1 and all(field.startswith(b" ") for field in header.fields[1:]):
        return "a space follows each separator. Pass skipinitialspace=True to drop these spaces, or False to keep them."
    return None


def diagnose(cursor: Cursor, record: Record, dialect: Dialect, width: int) -> tuple[str, str]:
    """The problem with a record that is not a row of `width` fields, and the remedy."""
    if record.problem:
        remedy = 'Double the quotes inside quoted fields, name an escapechar="\\\\", pass quoting=3 if quotes are text'
        return record.problem, remedy
    found = len(record.fields)
    problem = f"found {found} {'field' if found == 1 else 'fields'}, but the header has {width}"
    if record.fields[0].startswith(b"#"):
        return problem, 'Pass comment="#" if this is a comment'
    if (other := _commonest_separator(cursor, record)) not in (None, dialect.separator):
        return problem, f"Pass {_option(other)} if that is the separator, and skiprows= if a title is above the header"
    if found < width:
        return problem, "Add the missing fields, quote fields that hold a line break"
    if not any(record.fields[width:]):
        return problem, "Remove the separators at the end of the line, name all the columns with names= and header=0"
    quote = f"Quote fields that hold {'a comma' if dialect.separator == ',' else repr(dialect.separator)}"
    return problem, quote + (", pass skiprows= if a title is above the header" if found >= 2 * width else "")
