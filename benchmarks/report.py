"""The time that the report and each figure take, drawing included."""

import io
import tempfile
import warnings
from collections.abc import Callable, Iterator
from pathlib import Path

import nibabel as nib
import numpy as np

from benchmarks.harness import Row, seconds, timings
from pgmpy_brain import BrainBehaviorModel, report, simulate
from pgmpy_brain.exceptions import BrainWarning
from pgmpy_brain.imaging import Atlas

SIZES = ((20, 100), (40, 100), (400, 1000))  # regions, subjects


def run(quick: bool) -> Iterator[Row]:
    times = [_times(*size) for size in SIZES[: 1 if quick else None]]
    yield from timings(times)


def _times(n_regions: int, n_subjects: int) -> dict[str, float]:
    table = simulate.study("d", n_subjects, n_regions).table
    with warnings.catch_warnings():  # Drawing costs the same however long the chains ran.
        warnings.simplefilter("ignore", BrainWarning)
        model = BrainBehaviorModel(["Fa", "Fb"], max_indegree=2, max_moves=100_000).fit(table)
    with tempfile.TemporaryDirectory() as folder:
        return {name: seconds(work, 2) for name, work in _calls(model, Path(folder)).items()}


def _calls(model: BrainBehaviorModel, folder: Path) -> dict[str, Callable[[], object]]:
    blocks = np.arange(8**3).reshape(8, 8, 8) % len(model.regions_) + 1
    affine = nib.affines.from_matvec(np.eye(3), [-80, -100, -70])
    image = nib.Nifti1Image(np.kron(blocks, np.ones((20, 22, 19))).astype(np.int16), affine)
    atlas = Atlas.load(image, dict(enumerate(model.regions_, 1)))

    def drawn(plot: Callable, *arguments: object) -> tuple[str, Callable[[], object]]:
        return plot.__name__, lambda: plot(*arguments).savefig(io.BytesIO(), format="png")

    return dict(
        [
            ("write_report", lambda: report.write_report(folder, model, {}, (), atlas, image)),
            ("summary_html", lambda: report.summary_html(model)),
            drawn(report.plot_inclusion, model),
            drawn(report.plot_network, model),
            drawn(report.plot_probability_table, model, "Fa"),
            drawn(report.plot_blanket_data, model, "Fa"),
            drawn(report.plot_chains, model.diagnostics_),
            drawn(report.plot_blankets, model, atlas),
            drawn(report.plot_cuboids, image),
            drawn(report.plot_overlap, image),
        ]
    )
