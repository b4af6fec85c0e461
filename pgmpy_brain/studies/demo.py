"""A simulated lesion study, from masks to the report, that needs no download."""

from pgmpy_brain import simulate
from pgmpy_brain.studies.lesions import PAPER_THRESHOLD, analyze_lesions
from pgmpy_brain.studies.result import Result

_N_SUBJECTS = 200


def analyze_demo(seed: int = 0, n_jobs: int | None = None) -> Result:
    """Simulate the paper's network in which two functions share a region, and cut its loads as the paper does."""
    truth = simulate.study("c", _N_SUBJECTS, seed=seed)
    functions = list(truth.blankets)
    subjects = truth.table.rename(lambda row: f"sub-{row + 1:03}").rename_axis("participant_id")
    atlas = simulate.parcellation(subjects.shape[1] - len(functions))
    masks = simulate.lesion_masks(subjects, atlas, seed=seed)
    table = subjects[functions].map(("normal", "abnormal").__getitem__)
    result = analyze_lesions(masks, table, functions, atlas=atlas, threshold=PAPER_THRESHOLD, seed=seed, n_jobs=n_jobs)
    result.account.notes[:0] = [
        f"Simulated: {name} depends on {' and '.join(sorted(regions))}." for name, regions in truth.blankets.items()
    ]
    return result
