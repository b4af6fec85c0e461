"""What the studies of images share: the atlas, joining images to the table, and registration."""

import tempfile
from collections.abc import Hashable, Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pgmpy_brain.data.subjects import Subjects
from pgmpy_brain.exceptions import InputError
from pgmpy_brain.imaging.atlas import Atlas
from pgmpy_brain.imaging.bids import check_sessions
from pgmpy_brain.imaging.cohorts import Images, cohort
from pgmpy_brain.imaging.images import Frame, Source, describe
from pgmpy_brain.results.account import Account
from pgmpy_brain.results.findings import Part

if TYPE_CHECKING:
    from pgmpy_brain.studies.native import NativeCohort


def one_or_all(given: Any) -> Any:
    """Take a list of one path for that path, which may be a folder or a pattern, and an empty list for None."""
    if isinstance(given, list | tuple) and not given[1:]:
        return next(iter(given), None)
    return list(given) if isinstance(given, tuple) else given


def load_atlas(atlas: Any, labels: Any, account: Account) -> Atlas | None:
    """Load one atlas, several as one, or none."""
    atlas, labels = one_or_all(atlas), one_or_all(labels)
    if atlas is None:
        if labels is not None:
            raise InputError("--labels names the regions of an atlas. Give --atlas too.")
        return None
    loaded = Atlas.load(atlas, labels)
    account.add_files(atlas=atlas, labels=labels)
    account.add_inputs(loaded.image.extra.get("files", []))
    account.names.update(loaded.names.values())
    return loaded


def listed_images(sources: Images, account: Account, atlas: Atlas | None = None) -> dict[Hashable, Source]:
    """Key images, still unread, by their own names, which are private. The atlas may lie among them."""
    images = cohort(one_or_all(sources), but=atlas.image if atlas else None)
    account.private |= {*map(str, images), *(path.name for path in account.add_inputs(images.values(), False))}
    return images


def joined_images(
    images: dict[Hashable, Source], subjects: Subjects, in_order: bool, account: Account
) -> tuple[dict[Hashable, Source], Subjects]:
    """Key the output of `listed_images` by the subjects' IDs, and leave out those who have no image."""
    joined, subjects = subjects.join(images, in_order=in_order)
    account.add_inputs(joined.values())
    if in_order:
        if subjects.table.index.name == "row":  # No ID says that these rows are meant as separate scans.
            check_sessions(joined.values())
        account.notes.append("Images were taken in the order of the table's rows.")
        first, last = (list(images.values())[end] for end in (0, -1))
        if not isinstance(first, Frame):
            account.remarks.append(f"They run from {Path(describe(first)).name} to {Path(describe(last)).name}.")
    return joined, subjects


@contextmanager
def cache_folder(cache: Any) -> Iterator[Path]:
    """Give the folder for registered scans: the user's, or one that is removed afterwards."""
    with tempfile.TemporaryDirectory() if cache is None else nullcontext(cache) as folder:
        yield Path(folder)


def registration_part(native: NativeCohort, account: Account) -> Part:
    """Say how the scans were registered."""
    account.add_inputs(native.images.values())
    account.notes += native.notes
    return Part(tables={"registration": native.quality}, sections=[native.section])
