"""A cohort of native-space scans, brought to the template and checked, for the ``lesions`` and ``volumes`` commands."""

import math
import tempfile
from collections.abc import Hashable, Mapping
from contextlib import closing
from dataclasses import asdict, dataclass
from pathlib import Path

import nibabel as nib
import numpy as np
import pandas as pd

from pgmpy_brain.exceptions import InputError, check_known, listing, warn
from pgmpy_brain.imaging.atlas import Atlas
from pgmpy_brain.imaging.images import Source
from pgmpy_brain.imaging.registration.jobs import UNFINISHED
from pgmpy_brain.imaging.registration.overlay import overlay
from pgmpy_brain.imaging.registration.programs import ants_version, require_ants
from pgmpy_brain.imaging.registration.quality import LOWEST_SCORE
from pgmpy_brain.imaging.registration.scan import RESOLUTION, TISSUE_CHOICES, NormalizedScan, normalize_each
from pgmpy_brain.imaging.registration.template import Template
from pgmpy_brain.imaging.volumes import regional_volumes
from pgmpy_brain.parallel import progress
from pgmpy_brain.report.sections import Section
from pgmpy_brain.report.style import INK, PALETTE, WIDTH, Figure, styled

NO_SCAN, FAILED = "no scan", "the scan could not be read or registered"
_WHOLE_BRAIN = 0.97  # The coverage that volumes need: tissue out of view would pass for atrophy.
_SHEET = (8, 3)  # rows and columns of overlays in a figure


@dataclass(frozen=True)
class NativeCohort:
    """What registering a cohort gives. Subjects keep the order they were given in.

    Attributes
    ----------
    images : dict
        For each subject who passed, a file in the cache, in template space: the lesion mask, or the RAVENS map.
    icv : pandas.Series
        Their intracranial volumes, in mm³.
    quality : pandas.DataFrame
        Every subject's score, coverage, share of the lesion in the brain, intracranial volume and any problem.
    subjects_left_out : dict
        The others, by reason, as in `Study`.
    notes : list of str
        Sentences for the methods paragraph.
    section : Section
        Each subject's score and overlay, for the report.
    """

    images: dict[Hashable, Path]
    icv: pd.Series
    quality: pd.DataFrame
    subjects_left_out: dict[str, list[Hashable]]
    notes: list[str]
    section: Section


def native_lesions(
    scans: Mapping[Hashable, Source],
    masks: Mapping[Hashable, Source],
    cache: Path,
    seed: int = 0,
    n_jobs: int | None = None,
    template: Source | None = None,
    resolution: float = RESOLUTION,
) -> NativeCohort:
    """Carry each mask to the template by registering its scan. The result's ``images`` go to `lesion_loads`.

    ``scans`` and ``masks`` are keyed by subject ID, as `join_subjects` gives them. The cohort is that of ``masks``.
    ``cache`` is a folder that outlives the run, so that the next resumes: not the one from `staged`. The other
    arguments are those of `normalize`. Subjects who fail are named in a warning, and only if all do is it an error.
    """
    subjects = {subject: (scans[subject], mask) for subject, mask in masks.items() if subject in scans}
    if not subjects:
        raise InputError(f"None of the subjects with a mask ({listing(masks, 3)}) has a scan. Name both by subject.")
    cohort = _register(subjects, None, cache, seed, n_jobs, template, resolution)
    if len(subjects) < len(masks):
        cohort.subjects_left_out[NO_SCAN] = [subject for subject in masks if subject not in scans]
    cohort.notes.append("Each lesion was left out of the cost, and then carried to the template by the same transform.")
    return cohort


def native_volumes(
    scans: Mapping[Hashable, Source],
    atlas: Atlas,
    cache: Path,
    seed: int = 0,
    n_jobs: int | None = None,
    template: Source | None = None,
    resolution: float = RESOLUTION,
    tissue: str = "brain",
) -> tuple[pd.DataFrame, NativeCohort]:
    """Give subjects x regions in mm³ from T1 scans, not yet corrected by the cohort's ``icv``, and that cohort.

    ``tissue`` is "gray", "white", "csf" or "brain" (gray and white, which suits deep nuclei too, where the two are
    hard to tell apart). The rest is as for `native_lesions`.
    """
    check_known([tissue], TISSUE_CHOICES, "tissue")
    subjects = {subject: (scan, None) for subject, scan in scans.items()}
    cohort = _register(subjects, tissue, cache, seed, n_jobs, template, resolution)
    measured = "CSF" if tissue == "csf" else f"{' and '.join(TISSUE_CHOICES[tissue])} matter"
    cohort.notes.append(
        f"Scans were bias-corrected (N4), skull-stripped and segmented (Atropos). A region's volume is its {measured} "
        "in the RAVENS map, for which the warp was refined by local correlation on a finer grid. Intracranial volume "
        "was estimated from the affine."
    )
    return regional_volumes(cohort.images, atlas, n_jobs=n_jobs), cohort


def _register(
    subjects: Mapping[Hashable, tuple[Source, Source | None]],
    tissue: str | None,
    cache: Path,
    seed: int,
    n_jobs: int | None,
    template: Source | None,
    resolution: float,
) -> NativeCohort:
    """Keep each subject's RAVENS map of ``tissue``, or with None their lesion."""
    require_ants()
    target = Template.load(template, resolution)
    rows: dict[Hashable, dict[str, object]] = {}
    reasons, images, icv, overlays = {}, {}, {}, {}
    with closing(normalize_each(subjects, target, Path(cache), tissue is not None, seed, n_jobs)) as results:
        for subject, scan in progress(results, "Registering", total=len(subjects), unit="scan"):
            if isinstance(scan, InputError):
                rows[subject], reasons[subject] = {"problem": str(scan)}, FAILED
                continue
            problem = scan.quality.problem or (_unfit_for_volumes(scan) if tissue else None)
            rows[subject], overlays[subject] = asdict(scan.quality) | {"problem": problem}, overlay(scan)
            if problem:
                reasons[subject] = problem
            else:
                images[subject], icv[subject] = _kept(scan, tissue, Path(cache)), scan.intracranial_volume

    columns = ["score", "coverage", *([] if tissue else ["lesion_in_brain"]), "intracranial_volume", "problem"]
    quality = pd.DataFrame([rows[subject] for subject in subjects], list(subjects), columns).rename_axis("subject")
    left_out: dict[str, list[Hashable]] = {}
    for subject in filter(reasons.__contains__, subjects):
        left_out.setdefault(reasons[subject], []).append(subject)
    if not images:
        first = next(iter(subjects))
        raise InputError(f"No scan could be used. For subject {first!r}: {rows[first]['problem']}")
    for reason, failed in left_out.items():
        example = f" For subject {failed[0]!r}: {rows[failed[0]]['problem']}" if reason == FAILED else ""
        warn(f"Left out {listing(failed)}: {reason}.{example}")
    passed = {subject: images[subject] for subject in subjects if subject in images}
    note = (
        f"Scans were registered to {target.name} by mutual information, with an affine and then SyN at "
        f"{resolution:g} mm (ANTs {ants_version()}); {len(passed)} of {len(subjects)} passed quality control."
    )
    sizes = pd.Series([icv[subject] for subject in passed], list(passed), name="ICV").rename_axis("subject")
    return NativeCohort(passed, sizes, quality, left_out, [note], _section(quality, overlays))


def _unfit_for_volumes(scan: NormalizedScan) -> str | None:
    if not scan.segmented:
        return "the scan is not a T1"
    return "the scan does not show the whole brain" if scan.quality.coverage < _WHOLE_BRAIN else None


def _kept(scan: NormalizedScan, tissue: str | None, cache: Path) -> Path:
    path = cache / f"{scan.key}_{tissue or 'lesion'}.nii.gz"
    if not path.is_file():
        with tempfile.TemporaryDirectory(prefix=UNFINISHED, dir=cache) as folder:
            nib.save(scan.ravens(tissue) if tissue else scan.to_template(scan.native.lesion), Path(folder, path.name))
            Path(folder, path.name).replace(path)
    return path


def _section(quality: pd.DataFrame, overlays: Mapping[Hashable, np.ndarray]) -> Section:
    """People pass a report on, so a scan goes by its row in ``quality``, and an error, which names files, is cut."""
    rows = {subject: row for row, subject in enumerate(quality.index, 1)}
    overlays = {rows[subject]: picture for subject, picture in overlays.items()}
    quality = quality.set_axis(pd.RangeIndex(1, len(rows) + 1, name="scan"))
    quality["problem"] = quality["problem"].where(quality.index.isin(list(overlays)), FAILED)
    ranked = quality.sort_values("score", kind="stable").sort_values("problem", key=pd.isna, kind="stable")
    shown, per_sheet = ranked[ranked.index.isin(list(overlays))], math.prod(_SHEET)
    caption = "Registered scans under the template's outline (orange), with any lesion in blue. Left is on the left."
    figures = [(_sheet(shown.iloc[at : at + per_sheet], overlays), caption) for at in range(0, len(shown), per_sheet)]
    text = (
        f"{quality['problem'].isna().sum()} of {len(quality)} scans passed. The score is how well a scan's "
        "edges line up with the template's in the worst eighth of the brain, from 0 (chance) to 1; below "
        f"{LOWEST_SCORE} a subject is left out. It catches gross failures only, so look at the overlays too. Those "
        "left out come first, and then the lowest scores. Scans are numbered by their rows in registration.tsv."
    )
    return Section(
        "Registration",
        [text],
        figures,
        [(ranked.rename(columns=lambda name: name.replace("_", " ")), "Quality control.")],
    )


@styled
def _sheet(quality: pd.DataFrame, overlays: Mapping[Hashable, np.ndarray]) -> Figure:
    n_rows = math.ceil(len(quality) / _SHEET[1])
    figure = Figure(figsize=(WIDTH, 1.3 * n_rows), layout="constrained")
    for position, (scan, row) in enumerate(quality.iterrows(), start=1):
        axes, failed = figure.add_subplot(n_rows, _SHEET[1], position), pd.notna(row["problem"])
        axes.imshow(overlays[scan], interpolation="none")
        title = f"Scan {scan}: {row['score']:.2f}{', left out' if failed else ''}"
        axes.set_title(title, color=PALETTE[1] if failed else INK, fontsize=8)
        axes.set_axis_off()
    return figure
