"""Label tables: which value of an atlas image has which name."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Mapping
from os import PathLike
from pathlib import Path
from xml.etree import ElementTree

from pgmpy_brain.exceptions import InputError, listing, warn

type Labels = str | PathLike[str] | Mapping[int, str] | None
MAX_BYTES = 2**24
# Headers in order of preference, in lower case and without punctuation.
_VALUE_HEADERS = ("index", "value", "labelid", "labelvalue", "roiid", "id", "number", "no", "label", "labels")
_NAME_HEADERS = ("name", "labelname", "roiname", "regionname", "region", "structure", "structures", "label", "roi")
_SIDE_HEADERS = {"lhlabel": "Left ", "lhlabels": "Left ", "rhlabel": "Right ", "rhlabels": "Right "}
_WHOLE = re.compile(r"\d{1,10}(\.0*)?")
_NUMBER = re.compile(r"-?\d+(\.\d*)?")
_ROW = re.compile(r'\s*"?\d+(\.0*)?"?[\s|,;]')
_TABBED = re.compile(r"\d+\t(?!\t|.*( +\d+){3})")  # But not where spaces part a colour from the name.
_BACKGROUND = re.compile(
    r"[\W_]*|0|.*(background|unknown|unclassified|unlabel|undefined|clear|none|null|outside|wall|air|bg).*", re.I
)
type Row = tuple[int, str, str]  # The line's number, the value and the name.


def read_labels(labels: Labels) -> dict[int, str]:
    """Give the names by value, from a mapping or a label table. Names may repeat."""
    if labels is None:
        return {}
    if not isinstance(labels, str | PathLike):
        if not hasattr(labels, "items"):
            raise InputError(
                "Give labels as a file or as a {value: name} dict: a list does not say which value is which."
            )
        return _by_value((place, str(value), str(name)) for place, (value, name) in enumerate(labels.items(), 1))
    path = Path(labels)
    try:
        if path.stat().st_size > MAX_BYTES:
            raise InputError("The file is past the limit of 16 MB for a label table.")
        names = _by_value(_xml_rows(path) if path.suffix.lower() == ".xml" else _text_rows(path))
        if not names:
            raise InputError("There are no labels. Write a value and a name on each line.")
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text. Save the label table as UTF-8.") from None
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}.") from None
    except (ElementTree.ParseError, csv.Error) as error:
        raise InputError(f"{path} is not a label table ({error}). Mend or replace it.") from None
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    return names


def named(values: Iterable[int], names: Mapping[int, str]) -> dict[int, str]:
    """Give each value a name of its own: its value if it has none, and with its value added if another shares it."""
    chosen = {value: names.get(value) or str(value) for value in values}
    while repeated := {name for name, count in Counter(chosen.values()).items() if count > 1}:
        chosen = {value: f"{name}_{value}" if name in repeated else name for value, name in chosen.items()}
    return chosen


def check_names(values: list[int], names: Mapping[int, str], image: str) -> None:
    """Refuse a label table that belongs to another image, and warn of the values that it lacks."""
    unnamed = [value for value in values if value not in names]
    if len(unnamed) == len(values):
        raise InputError(f"The labels name none of the values in {image} ({listing(values, 3)}). Use its own table.")
    if unnamed == [max(names) + 1] and not _BACKGROUND.fullmatch(names.get(0, "")):
        raise InputError(
            f"The labels count from 0 ({names[0]!r}), but the regions of {image} count from 1. Add 1 to each value."
        )
    if unnamed:
        warn(f"The labels have no name for {listing(unnamed)} in {image}. Those regions are named by their values.")


def volume_names(n_volumes: int, names: Mapping[int, str], image: str) -> dict[int, str]:
    """Give the names of a 4D atlas's volumes by their place from 1. The table may count from 0 or from 1."""
    if sorted(names) == list(range(n_volumes)):
        return {value + 1: name for value, name in names.items()}
    if sorted(names.keys() - {0}) != list(range(1, n_volumes + 1)) or not _BACKGROUND.fullmatch(names.get(0, "")):
        raise InputError(
            f"{image} has {n_volumes} volumes, but the labels have {len(names)} names. "
            "Give one for each volume, numbered in order from 0 or from 1."
        )
    return dict(names)


def _by_value(rows: Iterable[Row]) -> dict[int, str]:
    names: dict[int, str] = {}
    for line, value, name in rows:
        if not _WHOLE.fullmatch(value):
            raise InputError(f"Entry {line} has {value[:40]!r} for a label value. Write a whole number, or remove it.")
        if names.setdefault(int(float(value)), name) != name:
            raise InputError(f"Entry {line} gives the value {value} a second name. Keep one.")
    return names


def _xml_rows(path: Path) -> list[Row]:
    root = ElementTree.parse(path).getroot()
    # FSL numbers a probabilistic atlas by its volumes, from 0. Its summary image holds that number plus 1.
    first = root.findtext("header/type", "").strip().lower().startswith("prob")
    rows = []
    for place, label in enumerate(root.iter("label"), 1):
        value = label.get("index", label.findtext("index", "")).strip()  # SPM's atlases nest what FSL's do not.
        name = label.findtext("name", label.text or "").strip()
        rows.append((place, str(int(value) + first) if value.isdecimal() else value, name))
    return rows


def _text_rows(path: Path) -> list[Row]:
    numbered = enumerate((line.strip(" ") for line in path.read_text(encoding="utf-8-sig").splitlines()), 1)
    lines = {place: line for place, line in numbered if line.strip(",;| \t")[:1] not in ("", "#")}
    for place, line in lines.items():
        if _ROW.match(line):
            return _plain_rows({later: line for later, line in lines.items() if later >= place})
        for delimiter in "\t;,":
            header = [re.sub(r"[\W_]", "", cell.lower()) for cell in _cells(line, delimiter)]
            sides = {column: _SIDE_HEADERS[cell] for column, cell in enumerate(header) if cell in _SIDE_HEADERS}
            value = next((header.index(cell) for cell in _VALUE_HEADERS if cell in header), None)
            name = next(
                (header.index(cell) for cell in _NAME_HEADERS if cell in header and header.index(cell) != value), None
            )
            if name is not None and (columns := sides or ({} if value is None else {value: ""})):
                body = {
                    later: _cells(line, delimiter) + [""] * len(header)
                    for later, line in lines.items()
                    if later > place
                }
                return [
                    (at, row[column], side + row[name]) for at, row in body.items() for column, side in columns.items()
                ]
    return []


def _cells(line: str, delimiter: str) -> list[str]:
    return [cell.strip() for cell in next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))]


def _without_codes(cells: list[str]) -> list[str]:
    """Drop the numbers between a value and its name. NiiStat's aalcat.txt has them on only some lines."""
    first = next((place for place, cell in enumerate(cells) if place and cell and not _NUMBER.fullmatch(cell)), 1)
    return [cells[0], *cells[first:]]


def _plain_rows(lines: dict[int, str]) -> list[Row]:
    """Read lines that start with their value, as NiiStat, MRIcron, FreeSurfer and ITK-SNAP write them."""
    starts = [re.match(r'"?[\d.]*"? *([|,;]?)', line) for line in lines.values()]
    delimiter = Counter(start[1] for start in starts if start).most_common(1)[0][0]
    if all(_TABBED.match(line) for line in lines.values()):
        delimiter = "\t"
    if delimiter:
        rows = {place: [*_without_codes(_cells(line, delimiter)), ""] for place, line in lines.items()}
        short, long = ([row[column] for row in rows.values() if len(row) > column] for column in (1, 2))
        # NiiStat has an abbreviation, then a long name.
        spelled_out = delimiter in "|\t" and len(set(short)) < len(set(long)) and len(long) == len(rows)
        spelled_out &= all(name and not _NUMBER.fullmatch(name) for name in long)
        return [(place, row[0], row[2 if spelled_out else 1]) for place, row in rows.items()]
    words = {place: line.split() for place, line in lines.items()}
    # Numbers before the name on every line are codes, unless the names need them: "1 44 left", "2 45 left".
    bare = {place: _without_codes(row) for place, row in words.items()}
    distinct = len({tuple(row[1:]) for row in bare.values()})
    if all(len(bare[place]) < len(row) or row[0] == "0" for place, row in words.items()) and distinct > len(words) / 2:
        words = bare
    # Numbers that end every line are colours or codes. One that ends only some lines is part of their names.
    n_codes = 0
    while all(len(row) > n_codes + 2 and _NUMBER.fullmatch(row[-1 - n_codes]) for row in words.values()):
        n_codes += 1
    return [
        (
            place,
            row[0],
            quoted[1] if (quoted := re.search(r'"(.*)"$', lines[place])) else " ".join(row[1 : len(row) - n_codes]),
        )
        for place, row in words.items()
    ]
