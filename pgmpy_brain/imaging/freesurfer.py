"""FreeSurfer's stats files and tables."""

import codecs
from os import PathLike
from pathlib import Path

import pandas as pd

from pgmpy_brain.data.reading import read_table
from pgmpy_brain.exceptions import InputError, listing
from pgmpy_brain.imaging.anatomy import is_intracranial, is_structure
from pgmpy_brain.imaging.cohorts import natural_order


def read_freesurfer(source: str | PathLike[str], parcellation: str = "aparc") -> pd.DataFrame:
    r"""Read FreeSurfer's measurements, with one row a subject.

    Parameters
    ----------
    source : path
        A subjects directory, one subject's folder, one stats file, or the output of ``asegstats2table`` or
        ``aparcstats2table``.
    parcellation : str, default "aparc"
        Which cortical files of a folder are read beside ``aseg.stats``, such as "aparc.a2009s" or "aparc.DKTatlas".

    Returns
    -------
    pandas.DataFrame
        Indexed by subject ID. Stats files give volumes in mm3, under the names that FreeSurfer's own tables use for
        them (``Left-Hippocampus``, ``lh_insula_volume``), and ``eTIV``. What a subject lacks is missing.

    Examples
    --------
    >>> import tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     _ = (path := Path(folder, "aseg.tsv")).write_text("Measure:volume\tLeft-Amygdala\n004\t1577.7\n")
    ...     read_freesurfer(path)["Left-Amygdala"].to_dict()
    {'004': 1577.7}
    """
    path = Path(source)
    if not path.is_dir():
        if not is_stats_file(path):
            table = read_table(path)
            if table.index.name == "row":
                if is_structure(first := table.columns[0]):
                    raise InputError(f"{path} starts with the column {first!r}. Put the subject IDs first.")
                table = read_table(path, first)
            return table.rename_axis("subject")
        subject, volumes = _read_stats(path)
        return pd.DataFrame([volumes], pd.Index([subject], name="subject"))
    rows = {}
    wanted = ["aseg.stats", f"lh.{parcellation}.stats", f"rh.{parcellation}.stats"]
    folders = stats_folders(path)
    for folder in folders:
        found = [_read_stats(folder / name)[1] for name in wanted if (folder / name).is_file()]
        if found:
            rows[folder.absolute().parent.name] = {name: volume for one in found for name, volume in one.items()}
    if not rows:
        raise InputError(f"{path} holds no subject with {listing(wanted)} in a folder named stats. Check the path.")
    if parcellation != "aparc" and not any((folder / name).is_file() for folder in folders for name in wanted[1:]):
        raise InputError(f"No subject in {path} has {wanted[1]}. Check the name of the parcellation.")
    return pd.DataFrame(rows.values(), pd.Index(rows, name="subject"))


def stats_folders(path: Path) -> list[Path]:
    """Find the folders of stats files in a subjects directory, or in one subject's."""
    found = [path] if path.name == "stats" else [*path.glob("stats"), *path.glob("*/stats")]
    return sorted((folder for folder in found if not folder.parent.name.startswith("fsaverage")), key=natural_order)


def is_stats_file(path: Path) -> bool:
    """Tell one subject's stats file, which starts with a comment, from a table of subjects."""
    if path.suffix.lower() != ".stats" or not path.is_file():
        return False
    with path.open("rb") as file:
        return file.read(4).removeprefix(codecs.BOM_UTF8).startswith(b"#")


def _read_stats(path: Path) -> tuple[str, dict[str, float]]:
    notes: dict[str, list[str]] = {}
    rows, head = [], {}
    try:
        for line in path.read_text(encoding="utf-8-sig", errors="replace").splitlines():
            if not line.startswith("#"):
                rows += [line.split()] if line.strip() else []
            elif words := line[1:].split():
                notes[words[0]] = words[1:]
                if words[0] == "Measure" and any(map(is_intracranial, words[1:3])) and "eTIV" not in head:
                    head["eTIV"] = float(line.split(",")[-2])
        table = [dict(zip(notes["ColHeaders"], row, strict=True)) for row in rows]
        if not table or len(table) != int(notes.get("NRows", [len(table)])[0]):
            raise ValueError
        if "GrayVol" in notes["ColHeaders"]:
            volumes = {f"{notes['hemi'][0]}_{row['StructName']}_volume": float(row["GrayVol"]) for row in table}
        else:
            volumes = {row["StructName"]: float(row["Volume_mm3"]) for row in table}
    except KeyError, IndexError, ValueError:
        raise InputError(f"{path} is cut short, or is no aseg or aparc stats file. Replace or remove it.") from None
    return (notes.get("subjectname") or [path.absolute().parent.parent.name])[0], volumes | head
