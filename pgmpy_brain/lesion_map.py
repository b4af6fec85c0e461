"""The lesion map as a scikit-learn estimator."""

from collections.abc import Hashable
from numbers import Real
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils.validation import check_is_fitted

from pgmpy_brain.checks.cross_prediction import joined_predictions, judged
from pgmpy_brain.discovery.blanket import DEFAULT_ALPHA
from pgmpy_brain.discovery.leaf.problem import Leaf
from pgmpy_brain.exceptions import (
    ConvergenceWarning,
    InputError,
    ParentCapWarning,
    check_count,
    check_known,
    collected_warnings,
    warn,
)
from pgmpy_brain.families.choice import REGRESSIONS
from pgmpy_brain.imaging.atlas import Atlas
from pgmpy_brain.imaging.cohorts import Images, measured_cohort
from pgmpy_brain.imaging.images import as_image, same_grid
from pgmpy_brain.imaging.lesion_map.coarse import CoarseMasks, read_masks
from pgmpy_brain.imaging.lesion_map.posterior import FIRST_MOVES, Posterior, sample
from pgmpy_brain.imaging.lesion_map.problem import Predictor, Variables, coarse_loads
from pgmpy_brain.imaging.lesion_map.sampler import MAX_SHAPES, Prior
from pgmpy_brain.imaging.lesion_map.shapes import Cohort
from pgmpy_brain.imaging.lesion_map.significance import p_value
from pgmpy_brain.imaging.lesion_map.sites import bundle_probabilities, describe_sites, label_sites, site_loads
from pgmpy_brain.imaging.masks import VOLUME
from pgmpy_brain.imaging.matching import LeftOut, as_table, matched, warn_left_out
from pgmpy_brain.imaging.sites import site_in_words
from pgmpy_brain.imaging.tracts.bundles import Tracts
from pgmpy_brain.parallel import progress
from pgmpy_brain.resampling.folds import deal

FEWEST_SUBJECTS = 20
_LARGEST_ERROR = 0.125  # what one chain in eight gives by being sure of a voxel that the others never visit


class LesionMap(TransformerMixin, BaseEstimator):
    """Give each voxel the probability that a function depends on it, from lesion masks and without an atlas.

    The function is regressed on the patients' loads on a few soft-edged ellipsoids, whose number, places, sizes and
    directions are sampled from their posterior. Lesion volume competes with them. Maps are on a grid of 3 mm.

    Parameters
    ----------
    scoring_method : {"ranks", "gaussian", "logistic"}, optional
        By default logistic for a yes/no function, and ranks for numbers and ordered categories.
    higher_is_better : bool, optional
        Look only for sites whose damage makes the score worse. By default both directions are weighed, and all the
        sites of one explanation push the score the same way.
    alpha : float, default 0.025
        The level of the permutation test that any site matters.
    min_subjects : int, default 3
        A voxel is unknown unless it is lesioned in this many patients, and spared in as many.
    overall : hashable or False, optional
        The column of ``covariates`` that competes with the sites in place of the masks' volume. False leaves overall
        damage out. A covariate named ``lesion_volume`` is always adjusted for, and so does not compete.
    atlas : Atlas, optional
        Names the sites. It plays no part in finding them.
    tracts : Tracts or path, optional
        Bundles that are candidates beside the ellipsoids. A patient's load on one is the share of it that is cut.
    max_moves : int, default 32000
        The budget of each of the 8 chains. They stop sooner if they agree.
    seed : int, default 0
        For the chains, the shuffles and the folds.
    n_jobs : int, optional
        Threads; by default all cores. The result does not depend on it.

    Attributes
    ----------
    probability_image_ : nibabel.Nifti1Image
        The probability that the function depends on each voxel, and NaN where that is unknown.
    label_image_ : nibabel.Nifti1Image
        The sites to report, and 0 elsewhere. It is empty unless the test passes.
    overlap_image_ : nibabel.Nifti1Image
        The patients in whom a third or more of each voxel is lesioned.
    regions_ : pandas.DataFrame
        One row a site: its ``label``, ``n_voxels``, ``volume`` in mm3, centre ``x``, ``y``, ``z`` and ``peak_x`` to
        ``peak_z`` in mm, the ``probability`` that a tenth or more of it matters, the ``peak_probability`` of one voxel,
        the ``effect`` from the least to the most damage that a patient had (in log odds for a yes/no function) with
        its interval ``effect_low`` to ``effect_high``, and ``n_lesioned``, the patients who lost a tenth or more.
        An atlas adds ``anatomy`` and ``anatomy_share``.
    p_value_ : float
        Of the test that any site matters, given the covariates and overall damage.
    p_is_bound_ : bool
        Whether no shuffle did as well as the data, so that the p-value is only an upper bound.
    overall_probability_ : float or None
        The probability that overall damage matters beside any sites. None if it did not compete.
    tract_probabilities_ : pandas.Series
        The probability that each of any bundles matters. It is NaN for one that too few lesions cut.
    monte_carlo_error_ : float
        The largest standard error of any voxel's probability, from the differences between the chains.
    n_moves_ : int
        The moves that each chain made after its warm-up.
    scoring_method_ : str
        The family that was used.
    function_, states_ : hashable, and tuple or None
        The name of the scores, and their states if they are discrete. Effects are towards the later states.
    n_subjects_ : int
        The patients who have a mask and every variable.
    left_out_ : dict
        The others, by reason.

    Examples
    --------
    >>> from pgmpy_brain import simulate
    >>> study = simulate.strokes(120, resolution=6)
    >>> found = LesionMap().fit(study.masks, study.scores)
    >>> peak = found.regions_.loc["site_1", ["peak_x", "peak_y", "peak_z"]]
    >>> bool(found.p_value_ < 0.01 and np.linalg.norm(peak - study.centre) < 15)
    True
    >>> found.transform(study.masks).shape == (120, len(found.regions_))
    True
    """

    def __init__(
        self,
        scoring_method: str | None = None,
        *,
        higher_is_better: bool | None = None,
        alpha: float = DEFAULT_ALPHA,
        min_subjects: int = 3,
        overall: Hashable = None,
        atlas: Atlas | None = None,
        tracts: Any = None,
        max_moves: int = 8 * FIRST_MOVES,
        seed: int = 0,
        n_jobs: int | None = None,
    ) -> None:
        self.scoring_method = scoring_method
        self.higher_is_better = higher_is_better
        self.alpha = alpha
        self.min_subjects = min_subjects
        self.overall = overall
        self.atlas = atlas
        self.tracts = tracts
        self.max_moves = max_moves
        self.seed = seed
        self.n_jobs = n_jobs

    def read(self, masks: Images | CoarseMasks) -> CoarseMasks:
        """Read masks once, for any number of scores. Every method takes the result in their place.

        Parameters
        ----------
        masks : list, dict, folder, pattern or 4D image
            One mask a patient, all in one space, on any grids.
        """
        self.check_parameters()
        return self._read(masks, None)

    def fit(self, masks: Images | CoarseMasks, scores: Any, covariates: Any = None) -> Self:
        """Find the voxels that the scores depend on.

        Parameters
        ----------
        masks : list, dict, folder, pattern or 4D image
            One mask a patient, all in one space whose midline is x = 0, on any grids.
        scores : Series, dict or list
            Numbers, ordered categories or yes/no. A list goes by position, and a Series or a dict by subject ID.
            Patients with a missing value are left out.
        covariates : DataFrame, Series or array, optional
            Numbers or categories to adjust for, joined in the same way.
        """
        read, variables, self.left_out_ = self._prepare(masks, scores, covariates)
        leaf, patients, posterior = self._sample(read, variables, self.max_moves)
        self.p_value_, self.p_is_bound_ = p_value(leaf, patients.lattice[1], self._sign, self.alpha, self.seed)
        self.function_, self.scoring_method_ = variables.table.columns[0], leaf.family.name
        self.states_ = leaf.columns.states[leaf.child]
        self.n_subjects_, self.n_moves_ = len(read.subjects), posterior.n_moves
        self.monte_carlo_error_, (n_shapes, forms) = posterior.error, posterior.draws.states.T
        self.overall_probability_ = float((forms >= 0).mean()) if len(leaf.overall) else None

        affine = read.grid.affine
        labels = label_sites(posterior.probability * (self.p_value_ <= self.alpha), patients.space.midline)
        probability = np.where(patients.known, posterior.probability, np.nan).astype(np.float32)
        self.probability_image_, self.label_image_ = as_image(probability, affine), as_image(labels, affine)
        self.overlap_image_ = as_image(patients.overlap, affine)
        self.regions_ = describe_sites(labels, posterior, read, variables, self.atlas)
        self.tract_probabilities_ = bundle_probabilities(posterior, read, patients.bundles)
        self.predictor_ = Predictor.of(posterior.draws, read, variables)
        if posterior.error > _LARGEST_ERROR:
            warn(
                f"The chains disagree on the map of {self.function_!r}: a voxel's probability has a Monte Carlo error "
                f"of {posterior.error:.2f}. Raise max_moves (--max-moves) above {self.max_moves:,}.",
                ConvergenceWarning,
            )
        if (n_shapes == MAX_SHAPES).mean() > 0.25:
            warn(
                f"The map of {self.function_!r} would take more than {MAX_SHAPES} shapes, so it may lack weak sites.",
                ParentCapWarning,
            )
        return self

    def transform(self, masks: Images | CoarseMasks) -> pd.DataFrame:
        """Give patients x sites of the lesioned share, ready for a network.

        The sites were chosen to fit the scores, so evidence for them in a network is fair only in other patients.

        Parameters
        ----------
        masks : list, dict, folder, pattern or 4D image
            In the space of the map.
        """
        read = self._on_grid(masks)
        return pd.DataFrame(site_loads(self.label_image_, read), read.subjects, self.regions_.index.rename(None))

    def get_feature_names_out(self, input_features: None = None) -> np.ndarray:
        """Give the names of the sites."""
        check_is_fitted(self)
        return self.regions_.index.to_numpy(object)

    def predict(self, masks: Images | CoarseMasks, covariates: Any = None, intervals: bool = False) -> Any:
        """Predict the scores of new patients, averaging over the sets of shapes that the posterior allows.

        Parameters
        ----------
        masks : list, dict, folder, pattern or 4D image
            In the space of the map.
        covariates : DataFrame, Series or array, optional
            Those that the map was fitted with. A patient who lacks one gets no prediction.
        intervals : bool, default False
            Add ``NAME_low`` and ``NAME_high``, which hold 95% of such patients. A yes/no function gets
            ``NAME_probability``, of the state in ``NAME_probability_of``, and the interval is for that.

        Returns
        -------
        pandas.Series or, with ``intervals``, pandas.DataFrame
            Each patient's expected score, or most probable state.
        """
        read = chosen = self._on_grid(masks)
        table = pd.DataFrame(index=read.subjects)
        if covariates is not None:
            chosen, table, left_out = matched(read, as_table(covariates, "covariate"))
            warn_left_out(left_out)
        table = table if VOLUME in table else table.assign(**{VOLUME: chosen.volumes})
        predictions = self.predictor_.predict(self.predictor_.measured(chosen), table, intervals).reindex(read.subjects)
        return predictions if intervals else predictions.iloc[:, 0]

    def cross_validate(
        self, masks: Images | CoarseMasks, scores: Any, covariates: Any = None, *, n_folds: int = 5
    ) -> pd.Series:
        """Measure how well new patients are predicted, fitting the map anew in every fold. It needs no `fit`.

        Parameters
        ----------
        masks : list, dict, folder, pattern or 4D image
            One mask a patient, all in one space.
        scores : Series, dict or list
            A list goes by position, and a Series or a dict by subject ID.
        covariates : DataFrame, Series or array, optional
            Predictors throughout, as overall damage is.
        n_folds : int, default 5
            Folds are balanced on the states of a discrete function.

        Returns
        -------
        pandas.Series
            The ``metric``, R squared or accuracy, with its ``score`` from ``low`` to ``high``; the ``baseline`` from
            covariates and overall damage alone; and the ``gain`` over that, from ``gain_low`` to ``gain_high``.
            A score has the ``coverage`` of its 95% intervals, and a yes/no function its ``auc``.
        """
        read, variables, _ = self._prepare(masks, scores, covariates)
        leaf, n_subjects = variables.leaf(coarse_loads(read))[0], len(read.subjects)
        check_count("n_folds", n_folds, 2, n_subjects)
        truth, discrete = leaf.columns.values[leaf.child], bool(leaf.columns.n_states[leaf.child])
        folds = deal(n_subjects, [truth] * discrete, np.ones(n_folds), self.seed)
        if discrete and 1 in np.bincount(truth.astype(int)):
            raise InputError(f"A state of {variables.table.columns[0]!r} has one patient, so a fold would lack it.")
        found, without = [], []
        for fold in progress(range(n_folds), "Cross-validation"):
            train, test = leaf.subjects[folds != fold], leaf.subjects[folds == fold]
            with collected_warnings():  # A fold's covariates may have a level that its training patients lack.
                known = read.take(train), variables.take(train)
                predictor = Predictor.of(self._sample(*known, FIRST_MOVES // 2)[2].draws, *known)
                new = predictor.measured(read.take(test)), variables.take(test).table.iloc[:, 1:]
                found.append(predictor.predicted(*new)[1])
                without.append(predictor.predicted(*new, use_sites=False)[1])
        truth = truth[np.argsort(folds, kind="stable")]
        return pd.Series(
            judged(truth, joined_predictions(found), joined_predictions(without)), name=leaf.columns.names[leaf.child]
        )

    def summary(self) -> str:
        """Say what was found, in a few lines."""
        check_is_fitted(self)
        n_sites, test = len(self.regions_), f"p {'<=' if self.p_is_bound_ else '='} {self.p_value_:.2g}"
        found = {0: "no site", 1: "1 site"}.get(n_sites, f"{n_sites} sites")
        lines = [f"{self.function_}: {found} ({test} for any site; {self.n_subjects_} patients)"]
        for name, site in self.regions_.iterrows():
            numbers = f"probability {site['probability']:.2f}; effect {site['effect']:+.3g}"
            lines.append(f"  {name}: {site_in_words(site)}; {numbers}")
        for name, chance in self.tract_probabilities_.loc[lambda chances: chances >= 0.5].items() if n_sites else ():
            lines.append(f"  the tract {name}: probability {chance:.2f}")
        if self.overall_probability_ is not None:
            lines.append(f"  {self.predictor_.variables.overall}: probability {self.overall_probability_:.2f}")
        return "\n".join(lines)

    def check_parameters(self) -> None:
        """Refuse a parameter that `fit` would refuse, before any long work."""
        if self.scoring_method is not None:
            check_known([self.scoring_method], REGRESSIONS, "scoring_method for a map named")
        check_known([self.higher_is_better], [True, False, None], "value of higher_is_better named")
        if not isinstance(self.alpha, Real) or not 1e-4 <= self.alpha < 1:
            raise InputError(f"alpha must be at least 0.0001 and below 1, not {self.alpha!r}.")
        check_count("min_subjects", self.min_subjects, 1, 10**6)
        check_count("max_moves", self.max_moves, 100, 10**7)
        check_count("seed", self.seed, 0, 2**63 - 1)
        if self.atlas is not None and not isinstance(self.atlas, Atlas):
            raise InputError("atlas must be an Atlas. Make one with Atlas.load(image, labels).")

    @property
    def _sign(self) -> float:
        return 0.0 if self.higher_is_better is None else -1.0 if self.higher_is_better else 1.0

    def _prepare(
        self, masks: Images | CoarseMasks, scores: Any, covariates: Any
    ) -> tuple[CoarseMasks, Variables, LeftOut]:
        """Check the variables first, since reading the masks takes time."""
        self.check_parameters()
        function = as_table(scores, "score")
        if function.shape[1] != 1:
            raise InputError(f"scores has {function.shape[1]} columns. Fit a map to one at a time.")
        chosen, table, left_out = matched(masks, function, covariates)
        if len(table) < FEWEST_SUBJECTS:
            raise InputError(
                f"{len(table)} patients are too few for a map, which needs {FEWEST_SUBJECTS} and rarely finds much "
                "below 60. Add patients, or test a few regions of an atlas."
            )
        if self.overall is not None and self.overall is not False:
            check_known([self.overall], table.columns[1:], "column of the covariates named")
        warn_left_out(left_out)
        read, overall = self.read(chosen), self.overall
        if overall is None:
            overall = VOLUME not in table and VOLUME
            table = table.assign(**{VOLUME: read.volumes}) if overall else table
        return read, Variables(table, overall, self.scoring_method), left_out

    def _sample(self, masks: CoarseMasks, variables: Variables, max_moves: int) -> tuple[Leaf, Cohort, Posterior]:
        leaf = variables.leaf(coarse_loads(masks))[0]
        patients = Cohort(masks.take(leaf.subjects), self.min_subjects)
        return leaf, patients, sample(leaf, patients, Prior(sign=self._sign), max_moves, self.seed, self.n_jobs)

    def _on_grid(self, masks: Images | CoarseMasks) -> CoarseMasks:
        check_is_fitted(self)
        read = self._read(masks, self.predictor_.empty_grid())
        if not same_grid(read.grid, self.label_image_):
            raise InputError("These masks were read onto another grid than the map's. Give the images themselves.")
        return read

    def _read(self, masks: Images | CoarseMasks, grid: Any) -> CoarseMasks:
        tracts = None if self.tracts is None else Tracts.load(self.tracts)
        if not isinstance(masks, CoarseMasks):
            return read_masks(measured_cohort(masks, None, ""), grid, self.n_jobs, tracts)
        if list(masks.cut) != (tracts.names if tracts else []):
            raise InputError("These masks were read with other tracts than this map's. Give the images themselves.")
        return masks
