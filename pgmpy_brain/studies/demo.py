"""A simulated lesion study, from masks to the report, that needs no download."""

from pgmpy_brain import simulate
from pgmpy_brain.studies.account import Account
from pgmpy_brain.studies.lesions import PAPER_THRESHOLD, lesion_study
from pgmpy_brain.studies.measures import Cutting
from pgmpy_brain.studies.table import Design, Study

_N_SUBJECTS = 200


def demo_study(seed: int = 0, n_jobs: int | None = None) -> Study:
    """Simulate the paper's network in which two functions share a region, and cut its loads as the paper does."""
    truth = simulate.study("c", _N_SUBJECTS, seed=seed)
    functions = list(truth.blankets)
    subjects = truth.table.rename(lambda row: f"sub-{row + 1:03}").rename_axis("participant_id")
    atlas = simulate.parcellation(subjects.shape[1] - len(functions))
    masks = simulate.lesion_masks(subjects, atlas, seed=seed)
    table = subjects[functions].map(("normal", "abnormal").__getitem__)
    notes = [
        f"Simulated: {name} depends on {' and '.join(sorted(regions))}." for name, regions in truth.blankets.items()
    ]
    design, cutting = Design(functions), Cutting([PAPER_THRESHOLD])
    sources = {"masks": "simulated on the MNI template", **vars(design), **vars(cutting)}
    return lesion_study(masks, atlas, table, design, cutting, Account(sources=sources, notes=notes), n_jobs=n_jobs)
