"""What BIDS file names declare: the space of an image, and the session."""

import os
import re
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

from nibabel.spatialimages import SpatialImage

from pgmpy_brain.exceptions import InputError, listing

# The spaces of one person's own scans, as BIDS and its pipelines call them.
_NATIVE = {"t1w", "t2w", "flair", "dwi", "anat", "orig", "native", "fsnative", "individual", "scanner"}


def _file_names(sources: Iterable[object]) -> list[str]:
    paths = (source.get_filename() if isinstance(source, SpatialImage) else source for source in sources)
    return [Path(path).name for path in paths if isinstance(path, str | os.PathLike)]


def _entity(key: str, name: str) -> str:
    found = re.search(rf"{key}-([A-Za-z0-9]+)", name)
    return found[1] if found else ""


def space_of(name: str) -> str:
    """Give the space that a file's name declares, or an empty string."""
    return _entity("(?:^|_)space", name) or _entity("(?:^|_)tpl", name)


def one_space(spaces: Iterable[str]) -> str | None:
    """Give the space that all agree with, or None. A vaguer name, such as MNI, agrees with any that it begins."""
    *others, fullest = sorted(["", *spaces], key=len)
    return fullest if all(fullest.lower().startswith(other.lower()) for other in others) else None


def check_spaces(sources: Iterable[object], atlas_space: str | None = None) -> None:
    """Refuse files that declare several spaces or, given an atlas's (empty if unknown), one that is not the atlas's."""
    files, all_names = defaultdict(list), _file_names(sources)
    for name in all_names:
        if space := space_of(name):
            files[space].append(name)
    found = "; ".join(f"{space} in {listing(names, 2)}" for space, names in files.items())
    if (shared := one_space(files)) is None:
        raise InputError(
            f"The images are in different spaces: {found}. Pick one with a pattern such as "
            f"'folder/*_space-{max(files, key=len)}_*'."
        )
    if atlas_space and one_space([shared, atlas_space]) is None:
        raise InputError(
            f"The atlas's name declares the space {atlas_space}, but the images' declare {found}. "
            "Give an atlas and images of one template."
        )
    subjects = {_entity("sub", name) for name in all_names}
    if atlas_space is not None and shared.lower() in _NATIVE and len(subjects) > 1:
        raise InputError(
            f"Images are in their subject's own space ({found}), where no one atlas fits. "
            "Give their versions in the atlas's template, or register them."
        )


def check_sessions(sources: Iterable[object]) -> None:
    """Refuse files that hold several sessions of one subject, who would count as several people."""
    sessions: dict[str, dict[str, str]] = defaultdict(dict)
    for name in _file_names(sources):
        if subject := _entity("sub", name):
            sessions[subject][_entity("_ses", name)] = name
    for subject, files in sessions.items():
        if len(files) > 1:
            raise InputError(
                f"sub-{subject} has several sessions: {listing(files.values())}. Pick one with a pattern such as "
                f"'folder/**/*_ses-{max(files)}_*', or give a dict of the files to measure them all."
            )
