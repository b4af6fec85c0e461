"""Dynamic Recursive Partitioning as a scikit-learn transformer."""

from collections.abc import Hashable
from dataclasses import fields
from numbers import Real
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, TransformerMixin, is_classifier
from sklearn.utils.validation import check_is_fitted

from pgmpy_brain.exceptions import InputError, check_count, check_known, warn
from pgmpy_brain.imaging.atlas import Atlas
from pgmpy_brain.imaging.cohorts import Images, cohort
from pgmpy_brain.imaging.drp.cells import Cells, read_cells
from pgmpy_brain.imaging.drp.extent import find_extent
from pgmpy_brain.imaging.drp.pocket import PocketPerceptron
from pgmpy_brain.imaging.drp.regions import place_in_words, ranked_regions
from pgmpy_brain.imaging.drp.search import MAX_PERMUTATIONS, Rule, partition
from pgmpy_brain.imaging.drp.target import KINDS, Target, encode_target
from pgmpy_brain.imaging.drp.tree import MAX_DEPTH
from pgmpy_brain.imaging.drp.validation import CrossValidation, cross_validate
from pgmpy_brain.imaging.matching import as_table, matched, warn_left_out
from pgmpy_brain.imaging.sites import site_in_words

MAX_FWHM = 100
LeftOut = dict[str, list[Hashable]]


class DRP(TransformerMixin, BaseEstimator):
    """Find the cuboids of the brain whose mean tells groups apart, without an atlas (Kontos et al. 2004).

    The mask's bounding box is halved along each axis, and so is every cuboid whose mean does not discriminate.

    Parameters
    ----------
    max_depth : int, default 4
        How often the box may be halved, up to 6. Depth 4 ends at cuboids about 10 mm wide.
    test : {"t", "ranksum", "pearson", "chi2", "fisher"}, default "t"
        With more than two groups "t" is an F-test and "ranksum" is Kruskal-Wallis. With a score they are a regression
        and Spearman's correlation. "chi2" and "fisher" cut the means into low and high.
    alpha : float, default 0.05
        The chance of any false region or, without correction, the level of each test.
    correction : {"fwer", None}, default "fwer"
        "fwer" compares each cuboid with the best of the whole tree under shuffled labels. None is the paper's rule,
        which finds dozens of regions in noise.
    n_permutations : int, default 1000
        The number of shuffles. From 1,000, it rises up to tenfold while the best p-value is too near `alpha` to call.
    mask : image or path, optional
        Its non-zero voxels are used. By default, those that are finite in most maps and not constant.
    seed : int, default 0
        For the shuffles, the folds and the classifier.
    threshold : float, optional
        Where "chi2" and "fisher" cut a mean. By default, where it has the most mutual information with the group.
    min_correlation : float, optional
        The absolute correlation that "pearson" must exceed. Without correction it takes the place of ``alpha``.
    target : {"auto", "groups", "continuous"}, default "auto"
        Numbers are taken for groups if there are two values, or up to five whole ones that each occur more than once.
        For "pearson", only if there are two.
    smoothing_fwhm : float, optional
        Smooth each map inside the mask by this many mm.
    background : "outside", image or path, optional
        Subtract from each map its mean outside the mask, or in this image's non-zero voxels.
    atlas : Atlas, optional
        Names the cuboids. It plays no part in finding them.
    n_jobs : int, optional
        Threads; by default all cores. The result does not depend on it.

    Attributes
    ----------
    regions_ : pandas.DataFrame
        One row a cuboid, the smallest p first, and no row if nothing was found: its ``label``, ``depth``,
        ``n_voxels``, their centre ``x``, ``y``, ``z`` and its bounds ``x_min`` to ``z_max`` in mm, ``effect`` (the
        second class minus the first, or the slope), ``effect_sd``, ``statistic``, ``p``, ``p_corrected``,
        ``n_subjects``, and the centre ``peak_x`` to ``peak_z`` of its part that discriminates best. An atlas adds
        ``anatomy`` and ``anatomy_share``; a test of cut means adds ``threshold``.
    label_image_, mask_image_ : nibabel.Nifti1Image
        The cuboids' labels, 0 outside them; and the voxels that were used.
    extent_image_ : nibabel.Nifti1Image
        Where the effect that the cuboids detected lies, at the maps' own resolution: the sites' labels, 0 outside
        them. A site is the connected voxels above half of its plateau. It is an estimate, and no test of each voxel.
    extent_ : pandas.DataFrame
        One row a site, the strongest first: its ``label``, ``n_voxels``, ``volume`` in mm3, centre ``x``, ``y``, ``z``
        and ``peak_x`` to ``peak_z`` in mm, mean ``effect``, and the ``cuboid`` that it was grown from. An atlas adds
        ``anatomy`` and ``anatomy_share``.
    classes_ : list or None
        The groups in sorted order, or None for a score.
    n_tests_, n_cuboids_, n_voxels_ : int
        The tests that the recursion made, the cuboids that the correction covers, and the voxels of the mask.
    n_untestable_ : int
        The cuboids that too few subjects have a finite voxel in, or whose means do not differ.
    p_value_ : float
        The smallest corrected p in the tree: the test that anything differs. NaN without correction.
    n_subjects_ : int
        The subjects who have a map and every variable.
    left_out_ : dict
        The others, by reason.

    Examples
    --------
    >>> from pgmpy_brain.simulate.maps import activation_maps
    >>> study = activation_maps(effect=3, resolution=4)
    >>> drp = DRP().fit(study.maps, study.groups)
    >>> drp.classes_, bool(drp.regions_.loc["cuboid_1", "effect"] > 0)
    (['control', 'patient'], True)
    >>> drp.transform(study.maps).shape == (18, len(drp.regions_))
    True
    >>> drp.cross_validate(study.maps, study.groups).accuracy > 0.8
    True
    """

    def __init__(
        self,
        max_depth: int = 4,
        test: str = "t",
        alpha: float = 0.05,
        correction: str | None = "fwer",
        n_permutations: int = 1000,
        mask: Any = None,
        seed: int = 0,
        *,
        threshold: float | None = None,
        min_correlation: float | None = None,
        target: str = "auto",
        smoothing_fwhm: float | None = None,
        background: Any = None,
        atlas: Atlas | None = None,
        n_jobs: int | None = None,
    ) -> None:
        self.max_depth = max_depth
        self.test = test
        self.alpha = alpha
        self.correction = correction
        self.n_permutations = n_permutations
        self.mask = mask
        self.seed = seed
        self.threshold = threshold
        self.min_correlation = min_correlation
        self.target = target
        self.smoothing_fwhm = smoothing_fwhm
        self.background = background
        self.atlas = atlas
        self.n_jobs = n_jobs

    def read(self, maps: Images | Cells) -> Cells:
        """Mask, smooth and sum the maps. `fit` and `cross_validate` take the result in their place, and read nothing.

        Nothing here looks at the groups, so one reading serves any number of targets and tests.

        Parameters
        ----------
        maps : list, dict, folder or 4D image
            One map a subject, all in one space: paths or nibabel images.
        """
        self._rule()
        if not isinstance(maps, Cells):
            return read_cells(
                cohort(maps), self.max_depth, self.mask, self.smoothing_fwhm, self.background, self.n_jobs
            )
        if (maps.reader.tree.max_depth, maps.reader.fwhm) != (self.max_depth, self.smoothing_fwhm):
            raise InputError("These maps were read with another max_depth or smoothing_fwhm. Read them again.")
        return maps

    def fit(self, maps: Images | Cells, groups: Any, covariates: Any = None) -> Self:
        """Find the cuboids that discriminate.

        Parameters
        ----------
        maps : list, dict, folder or 4D image
            One map a subject, all in one space: paths or nibabel images.
        groups : Series, dict or list
            Each subject's group or score. If it is keyed by subject ID, and the maps are files or in a dict, they are
            joined by ID. Otherwise they must be in the same order, and beside a 4D image carry no IDs. Subjects with a
            missing value are left out.
        covariates : DataFrame, Series or array, optional
            Numbers or categories to adjust for, joined in the same way.
        """
        cells, target, self.left_out_ = self._prepare(maps, groups, covariates)
        order, tree = cells.canonical_order(target.values, *target.nuisance.T), cells.reader.tree
        found = partition(tree, cells.take(order).means(), target.take(order), self._rule(), self.n_jobs)
        if not found.criterion.testable.any():
            raise InputError("No cuboid can be tested: the means do not differ, or all lie on one side of threshold.")
        if found.smallest_possible_p > self.alpha:
            warn(
                f"{len(order)} subjects can be relabelled in too few ways to reach alpha={self.alpha:g}, however large "
                "the effect. That no region is found says nothing."
            )
        self.cuboids_, self.peaks_, self.regions_ = ranked_regions(tree, found, self.atlas)
        self.reader_, self.n_subjects_ = cells.reader, len(order)
        self.classes_ = None if target.classes is None else list(target.classes)
        self.label_image_ = tree.image(tree.cell_labels(self.cuboids_))
        self.extent_image_, self.extent_ = find_extent(cells, target, found, self.cuboids_, self.atlas)
        self.mask_image_ = tree.mask_image
        self.n_tests_, self.n_voxels_ = int(found.tested.sum()), int(tree.n_voxels[0])
        self.n_cuboids_ = int(found.criterion.testable.sum())
        self.n_untestable_ = len(tree.depth) - self.n_cuboids_
        self.p_value_ = float(np.fmin.reduce(found.p_corrected))
        return self

    def transform(self, maps: Images | Cells) -> pd.DataFrame:
        """Give subjects x cuboids of the means, NaN where a subject has no finite voxel. Covariates are not removed.

        Parameters
        ----------
        maps : list, dict, folder or 4D image
            One map a subject, all in one space: paths or nibabel images.
        """
        check_is_fitted(self)
        cells = maps if isinstance(maps, Cells) else self.reader_.read(cohort(maps), self.n_jobs)
        if cells.reader is not self.reader_:
            raise InputError("These are not the summed maps that DRP was fitted to. Give transform the images.")
        return cells.region_means(self.reader_.tree.cell_labels(self.cuboids_), self.regions_.index.rename(None))

    def get_feature_names_out(self, input_features: None = None) -> np.ndarray:
        """Give the names of the cuboids."""
        check_is_fitted(self)
        return self.regions_.index.to_numpy(object)

    def cross_validate(
        self,
        maps: Images | Cells,
        groups: Any,
        covariates: Any = None,
        *,
        cv: Any = None,
        classifier: Any = None,
        n_repeats: int = 5,
        n_permutations: int = 0,
    ) -> CrossValidation:
        """Measure how well new subjects are classified, finding the cuboids anew in every fold. It needs no `fit`.

        A fold that finds no cuboid predicts its largest training group, a tie at random.

        Parameters
        ----------
        maps : list, dict, folder or 4D image
            One map a subject, all in one space: paths or nibabel images.
        groups : Series, dict or list
            Each subject's group, by subject ID or in the order of the maps.
        covariates : DataFrame, Series or array, optional
            Numbers or categories to adjust for. Each fold's training subjects regress them out of the features too.
        cv : int, scikit-learn splitter or list of (train, test), optional
            By default one subject of each group is held out at a time; of a larger group, a like share.
        classifier : scikit-learn classifier, optional
            By default a `PocketPerceptron`. It is given the standardized means.
        n_repeats : int, default 5
            How often the classifier is trained in each fold, each time with another ``random_state``.
        n_permutations : int, default 0
            Repeat everything this often with shuffled groups, for a p-value.

        Returns
        -------
        CrossValidation
            With ``accuracy``, its ``interval``, the same ``by_group``, ``chance`` and ``p_value``.
        """
        check_count("n_repeats", n_repeats, 1, 1000)
        check_count("n_permutations", n_permutations, 0, MAX_PERMUTATIONS)
        classifier = PocketPerceptron() if classifier is None else classifier
        if not isinstance(classifier, BaseEstimator) or not is_classifier(classifier):
            raise InputError(f"classifier must be a scikit-learn classifier, not {classifier!r}.")
        cells, target, _ = self._prepare(maps, groups, covariates, classify=True)
        return cross_validate(cells, target, self._rule(), cv, classifier, n_repeats, n_permutations, self.n_jobs)

    @property
    def level(self) -> str:
        """What a cuboid must reach, in words."""
        level = f"family-wise p <= {self.alpha:g}" if self.correction else f"uncorrected p < {self.alpha:g}"
        if self.min_correlation is not None:
            level = f"|r| > {self.min_correlation:g}" + (f" and {level}" if self.correction else ", uncorrected")
        return level

    def summary(self) -> str:
        """Say what was found, in a few lines."""
        check_is_fitted(self)
        n_found = len(self.regions_)
        found = {0: "No region discriminates", 1: "1 region discriminates"}.get(
            n_found, f"{n_found} regions discriminate"
        )
        lines = [
            f"{found} at {self.level}"
            + (f" (p = {self.p_value_:.2g} for any effect at all)" if self.correction else ""),
            f"  {self.n_subjects_} subjects; {self.n_tests_:,} tests in place of {self.n_voxels_:,} voxels",
            f"  {self._effect_in_words()}",
        ]
        for name, row in self.regions_.head(10).iterrows():
            p = f"corrected p = {row['p_corrected']:.2g}" if self.correction else f"p = {row['p']:.2g}"
            lines.append(f"  {name}: {place_in_words(row)}; effect {row['effect']:+.3g}; {p}")
        lines += [f"  and {n_found - 10} more"] * (n_found > 10)
        for name, row in self.extent_.head(5).iterrows():
            lines.append(f"  extent, {name}: {site_in_words(row)}; effect {row['effect']:+.3g}")
        return "\n".join(lines + [f"  and {len(self.extent_) - 5} more"] * (len(self.extent_) > 5))

    def _effect_in_words(self) -> str:
        if self.classes_ is None:
            return "an effect is the change in the cuboid's mean for one unit of the score"
        first, *others = (f"{str(group)!r}" for group in self.classes_)
        other = f"whichever of {', '.join(others)} differs most" if others[1:] else f"the group {others[0]}"
        return f"an effect is the cuboid's mean in {other} minus that in {first}"

    def _rule(self) -> Rule:
        """Check the parameters."""
        check_count("max_depth", self.max_depth, 0, MAX_DEPTH)
        check_known([self.target], KINDS, "kind of target")
        fwhm = self.smoothing_fwhm
        if fwhm is not None and not (isinstance(fwhm, Real) and 0 <= fwhm <= MAX_FWHM):
            raise InputError(f"smoothing_fwhm must be from 0 to {MAX_FWHM} mm, not {fwhm!r}.")
        if self.atlas is not None and not hasattr(self.atlas, "names"):
            raise InputError("atlas must be an Atlas. Make one with Atlas.load(image, labels).")
        return Rule(**{field.name: getattr(self, field.name) for field in fields(Rule)})

    def _prepare(
        self, maps: Images | Cells, groups: Any, covariates: Any, classify: bool = False
    ) -> tuple[Cells, Target, LeftOut]:
        """Check the variables first, since reading the maps takes time."""
        rule, variable = self._rule(), as_table(groups, "groups")
        if variable.shape[1] != 1:
            raise InputError(f"groups has {variable.shape[1]} columns. Give one, or use drp_network for several.")
        chosen, table, left_out = matched(maps, variable, covariates)
        target = encode_target(table.iloc[:, 0], table.iloc[:, 1:], self.target, allow_codes=self.test != "pearson")
        rule.check_target(target)
        if classify and target.classes is None:
            raise InputError(f"{table.columns[0]!r} is a score, and accuracy needs groups. Cut it into groups first.")
        warn_left_out(left_out)
        return self.read(chosen), target, left_out
