"""Naming the columns of a CSV file, and naming the cause when a file is not laid out as the options say.

Nothing here changes how a file is read. Each check stops the load with the option that would read it well.
"""

import re
from collections import Counter

from arrowset.io.readers.csv_dialect import Dialect, Record
from arrowset.io.readers.cursor import Cursor

_SEPARATORS = (";", "\t", "|", ",")
_QUOTED = re.compile(rb'"[^"]*"')


def unique_names(fields: list[bytes]) -> list[str]:
    """The header as column names, with those of pandas for blanks and repeats: "Unnamed: 3" and "a.1"."""
    written = [field.decode() or f"Unnamed: {number}" for number, field in enumerate(fields)]
    taken, repeats, names = set(written), Counter[str](), []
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
    found = _commonest_separator(cursor, record)
    if found not in (None, dialect.separator):
        raise cursor.error(
            record.start,
            f"the fields seem to be separated by {found!r}, not {dialect.separator!r}. "
            f"Pass {_option(found)}, or {_option(dialect.separator)} to read the file as it is.",
        )


def check_title(cursor: Cursor, start: int, header: Record, following: Record | None) -> None:
    """Refuse a first row that holds one cell above a row of several, as a title or a comment does."""
    filled = [field for field in header.fields if field.strip()]
    if following is None or len(filled) > 1 or sum(bool(field.strip()) for field in following.fields) < 2:
        return
    if len(header.fields) == 2 and not header.fields[0]:
        return  # One column, as pandas saves it with its index.
    comment = ' or comment="#"' if header.fields[0].startswith(b"#") else ""
    raise cursor.error(
        start - cursor.offset,
        f"the first row has one name, but the next has {len(following.fields)} fields. If it is a title, pass "
        f"skiprows= with the number of lines above the header{comment}. If it is the header, quote the fields "
        "that hold a separator, or pass header=0.",
    )


def check_spaces(cursor: Cursor, start: int, header: Record) -> None:
    """Refuse a header with a space after every separator: the text cells would keep theirs."""
    if len(header.fields) > 1 and all(field.startswith(b" ") for field in header.fields[1:]):
        raise cursor.error(
            start - cursor.offset,
            "a space follows each separator. Pass skipinitialspace=True to drop these spaces, or False to keep them.",
        )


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
    return problem, f"Quote fields that hold {'a comma' if dialect.separator == ',' else repr(dialect.separator)}"
