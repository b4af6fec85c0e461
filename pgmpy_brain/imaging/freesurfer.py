"""FreeSurfer's and FastSurfer's stats files and tables."""

import codecs
import re
from collections.abc import Iterable, Sequence
from os import PathLike
from pathlib import Path

import pandas as pd

from pgmpy_brain.data.columns import Names, as_names
from pgmpy_brain.data.reading import read_table
from pgmpy_brain.exceptions import InputError, check_known, listing, warn
from pgmpy_brain.imaging.anatomy import AREA, MEASURES, THICKNESS, VOLUME, is_intracranial, read_header
from pgmpy_brain.imaging.cohorts import natural_order

DEFAULT_PARCELLATION = "aparc"
_VOXELS = "aseg+DKT"  # FastSurfer's segmentation, which has the cortex too and needs no surfaces
_PARCEL = re.compile(r"^ctx-([lr]h)-(.+)")
_COLUMNS = {VOLUME: "GrayVol", AREA: "SurfArea", THICKNESS: "ThickAvg"}


def read_freesurfer(
    source: str | PathLike[str], parcellation: str = DEFAULT_PARCELLATION, measures: Names = VOLUME
) -> pd.DataFrame:
    r"""Read FreeSurfer's or FastSurfer's measurements, with one row a subject.

    Parameters
    ----------
    source : path
        A subjects directory, one subject's folder, one stats file, or the output of ``asegstats2table`` or
        ``aparcstats2table``.
    parcellation : str, default "aparc"
        Which cortical files of a folder are read beside ``aseg.stats``, such as "aparc.a2009s" or "aparc.DKTatlas".
        By default the DKT atlas stands in for "aparc" where more subjects have it, as FastSurfer's do.
    measures : {"volume", "thickness", "area"} or a list of them, default "volume"
        What to read for each cortical parcel of a stats file. Other structures have only a volume.

    Returns
    -------
    pandas.DataFrame
        Indexed by subject ID. Stats files give mm3, mm2 or mm, under the names that FreeSurfer's own tables use
        (``Left-Hippocampus``, ``lh_insula_thickness``), and ``eTIV``. What a subject lacks is missing.

    Examples
    --------
    >>> import tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     _ = (path := Path(folder, "aseg.tsv")).write_text("Measure:volume\tLeft-Amygdala\n004\t1577.7\n")
    ...     read_freesurfer(path)["Left-Amygdala"].to_dict()
    {'004': 1577.7}
    """
    path, kinds = Path(source), list(map(str, as_names(measures)))
    check_known(kinds, MEASURES, "measure")
    if path.is_dir():
        return _read_folders(path, common_parcellation([path], parcellation), kinds)
    if is_stats_file(path):
        subject, values = _read_stats(path, kinds)
        return pd.DataFrame([values], pd.Index([subject], name="subject"))
    table = read_table(path)
    if table.index.name == "row":
        if read_header(first := table.columns[0]).structure:
            raise InputError(f"{path} starts with the column {first!r}. Put the subject IDs first.")
        table = read_table(path, first)
    return table.rename_axis("subject")


def common_parcellation(paths: Iterable[Path], parcellation: str) -> str:
    """Give the parcellation to read. FastSurfer writes no "aparc", so that means whichever most subjects have.

    Parcels of one name differ between parcellations, so all subjects must be read in the same one.
    """
    if parcellation != DEFAULT_PARCELLATION:
        return parcellation
    folders = [folder for path in paths for folder in stats_folders(path)]
    choices = [DEFAULT_PARCELLATION, "aparc.DKTatlas", _VOXELS]
    counts = [sum(bool(_cortex_files(folder, choice)) for folder in folders) for choice in choices]
    # One subject whose surfaces failed must not cost all others theirs.
    return choices[2] if counts[2] > 2 * max(counts[:2]) else choices[counts[1] > counts[0]]


def _cortex_files(folder: Path, parcellation: str) -> list[Path]:
    if parcellation == _VOXELS:
        return _first_of(folder, [f"{_VOXELS}.stats"])
    # FastSurfer adds ".mapped", and FreeSurfer 5 the number of brains in the DKT atlas.
    endings = (".stats", ".mapped.stats", "40.stats")
    return [
        file for side in ("lh", "rh") for file in _first_of(folder, [f"{side}.{parcellation}{end}" for end in endings])
    ]


def _first_of(folder: Path, names: Iterable[str]) -> list[Path]:
    return [folder / name for name in names if (folder / name).is_file()][:1]


def _read_folders(path: Path, parcellation: str, measures: Sequence[str]) -> pd.DataFrame:
    if parcellation == _VOXELS and set(measures) != {VOLUME}:
        raise InputError(f"{path} holds no surfaces, and so no thickness or area. Run FastSurfer without --seg_only.")
    rows, no_cortex, empty = {}, [], []
    for folder in stats_folders(path):
        subject, cortex, row = folder.absolute().parent.name, _cortex_files(folder, parcellation), dict[str, float]()
        for file in _first_of(folder, ["aseg.stats", f"{_VOXELS}.stats"]):
            row |= {name: size for name, size in _read_stats(file, measures)[1].items() if not _PARCEL.match(name)}
        for file in cortex:
            for name, size in _read_stats(file, measures)[1].items():
                row.setdefault(_PARCEL.sub(r"\1_\2_volume", name), size)
        if not row:
            empty.append(subject)
            continue
        rows[subject] = row
        no_cortex += [] if cortex else [subject]
    if not rows:
        wanted = listing(["aseg.stats", f"lh.{parcellation}.stats", f"rh.{parcellation}.stats"])
        raise InputError(f"{path} holds no subject with {wanted} in a folder named stats. Check the path.")
    if len(no_cortex) == len(rows):
        if parcellation != DEFAULT_PARCELLATION or set(measures) != {VOLUME}:
            raise InputError(f"No subject in {path} has lh.{parcellation}.stats. Check the name of the parcellation.")
        if others := sorted({file.name for folder in stats_folders(path) for file in folder.glob("lh.aparc*.stats")}):
            warn(f"The cortex was not read. To read it from {listing(others)}, give --parcellation.")
    elif no_cortex:
        warn(f"The cortex of {listing(no_cortex)} is missing, for lack of stats files of {parcellation}.")
    if empty:
        warn(f"The stats folder of {listing(empty)} holds no measures. Check whether the segmentation finished.")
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


def _read_stats(path: Path, measures: Sequence[str]) -> tuple[str, dict[str, float]]:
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
            volumes = {
                f"{notes['hemi'][0]}_{row['StructName']}_{measure}": float(row[_COLUMNS[measure]])
                for measure in measures
                for row in table
            }
        else:
            volumes = {row["StructName"]: float(row["Volume_mm3"]) for row in table}
    except KeyError, IndexError, ValueError:
        raise InputError(f"{path} is cut short, or is no aseg or aparc stats file. Replace or remove it.") from None
    return (notes.get("subjectname") or [path.absolute().parent.parent.name])[0], volumes | head
