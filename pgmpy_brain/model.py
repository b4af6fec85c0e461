"""The study as users meet it: the estimator with its checks, its folder and its report."""

from os import PathLike
from pathlib import Path
from typing import Any, Self

from sklearn.utils.validation import check_is_fitted

from pgmpy_brain import report
from pgmpy_brain.checks.adjustment import compare_adjustment
from pgmpy_brain.checks.cross_prediction import cross_prediction
from pgmpy_brain.checks.dissociation import dissociation
from pgmpy_brain.checks.fit import check_fit
from pgmpy_brain.checks.overlap import blanket_overlap
from pgmpy_brain.checks.query_interval import query_interval
from pgmpy_brain.checks.stability import stability
from pgmpy_brain.checks.thresholds import threshold_sweep
from pgmpy_brain.estimator import BlanketEstimator
from pgmpy_brain.exceptions import check_known
from pgmpy_brain.results.files import save, save_again
from pgmpy_brain.results.findings import Findings
from pgmpy_brain.results.folder import read_folder
from pgmpy_brain.results.saved_model import FILE_NAME, read_model


class BrainBehaviorModel(BlanketEstimator):
    """Find which regions each function depends on, and how the regions depend on one another.

    Edges are associations. ``causal_graph_`` has pgmpy's name for the best graph, and claims no more than that.

    Parameters
    ----------
    functions : list
        The columns of the behaviours. Each may be discrete or continuous.
    regions : list, optional
        The columns of the regions; by default all the others.
    covariates : list, optional
        Columns that are always parents and never reported, such as age. ``"C(clinic)"`` takes numbers as categories.
    scoring_method : {"k2", "bdeu", "ranks", "gaussian", "logistic"} or BaseStructureScore, optional
        By default K2 if all columns are discrete, else logistic for a yes/no function, and ranks for numbers and
        ordered categories.
    max_indegree : int, optional
        The most parents of a node, up to 8. By default 3, and more for as long as the data ask for more.
    prior : {"sparse", "fair", "uniform"}, DataFrame or dict, default "sparse"
        The weight of a parent set by its size, or the probabilities of independent edges, with row = parent.
    expert_knowledge : pgmpy.causal_discovery.ExpertKnowledge, optional
        Required and forbidden edges, a temporal order and a search space.
    n_jobs : int, optional
        Threads; by default all cores. The result does not depend on it.
    seed : int, default 0
        For the permutation test and any sampling.
    alpha : float, default 0.025
        The level of each function's test. From three functions on, the p-value that is corrected for the run must
        also be at most twice this, so that a run of any size has a false finding 5% of the time at most.
    rule : {"calibrated", "best"}, default "calibrated"
        "best" reports and predicts from the most probable set whatever the test says, as the paper does.
    min_subjects : int, optional
        A region is untestable unless this many subjects differ from its commonest value. By default 5, or a tenth
        of the subjects if that is fewer. It still competes, and has a probability.
    damage : {"high", "low", None}, default "high"
        Whether a region's higher values are damage (lesion loads) or its lower ones (volumes). None if neither is.
    higher_is_better : bool or dict, optional
        Which way the functions point, for all or by name. It changes only the wording and ``better_with_damage``.
    overall : hashable, dict or False, optional
        The column of overall damage, such as lesion volume, which competes with the regions under a regression score.
        By default it is the mean of the standardized regions, if 8 or more are continuous. False leaves it out.
        A dict such as ``{"total volume": {"R1": 1, "R2": 1}}`` offers weighted sums of regions beside that mean.
    min_load : float, default 0
        For lesion loads: a region is also untestable unless `min_subjects` have this load, and as many 1 less that.
    parameters : {"posterior_mean", "mle"}, default "posterior_mean"
        Probability tables under K2's prior, or by maximum likelihood as in the paper.
    region_graph : bool, default True
        False skips the edges between regions. Blankets, effects and predictions do not depend on them.
    max_moves : int, optional
        The budget of each chain over the region graph; by default 50,000 a region, from 4 to 15 million.

    Attributes
    ----------
    markov_blankets_ : dict
        The set of regions to report for each function.
    posteriors_ : dict
        Each function's `BlanketPosterior`.
    inclusion_ : pandas.DataFrame
        Regions x functions: the probability of being in the blanket, NaN for a region that does not vary.
    effects_ : pandas.DataFrame
        Every posterior's ``effects``, one row a function and region.
    edge_probabilities_ : pandas.DataFrame
        Row = parent, column = child. NaN where an edge was not examined, or the chains disagree on it.
    causal_graph_ : pgmpy.base.DAG
        The best graph of regions, with each function's blanket as its parents. Covariates are parents of both.
    adjacency_matrix_ : pandas.DataFrame
        That graph as 0 and 1.
    network_ : DiscreteBayesianNetwork or LinearGaussianBayesianNetwork
        That graph with its parameters. For a mix of types, reading it raises an error that explains.
    diagnostics_ : Diagnostics or None
        Whether the region graph is exact, or else whether its chains agree.
    table_ : pandas.DataFrame
        The columns and subjects that were analysed, with their missing cells.
    n_subjects_ : int
        The subjects who were used for any function. Each posterior has its own count.
    left_out_ : list
        The index labels of the others.
    warnings_ : list of str
        What `fit` warned of.

    Examples
    --------
    >>> from pgmpy_brain import simulate
    >>> model = BrainBehaviorModel(functions=["Fa", "Fb"]).fit(simulate.study("b", n_subjects=300).table)
    >>> model.markov_blankets_
    {'Fa': {'R5'}, 'Fb': {'R6'}}
    >>> bool(model.query("Fa", {"R5": 1}).get_value(Fa=1) > 0.7)
    True
    """

    # Each takes the model as its first argument, and is documented beside its logic.
    blanket_overlap = blanket_overlap
    check_fit = check_fit
    compare_adjustment = compare_adjustment
    cross_prediction = cross_prediction
    dissociation = dissociation
    query_interval = query_interval
    stability = stability
    threshold_sweep = threshold_sweep

    def save(self, out: str | PathLike[str]) -> None:
        """Write the results, the model and report.html into a folder. If that fails, what it held is left whole.

        model.json holds the analysed table with its subject IDs: share it only where you may share the data. A model
        that was loaded writes its whole folder again, with the checks and maps.

        Parameters
        ----------
        out : path
            The folder. The last results in it are replaced, and no other file.
        """
        check_is_fitted(self)
        if self._loaded_files:
            save_again(self._loaded_files, out)
        else:
            save(Findings(model=self), out)

    @classmethod
    def load(cls, folder: str | PathLike[str]) -> Self:
        """Restore a model from `save`'s folder, or a command's ``--out``. Nothing is refitted, and no code is run.

        Parameters
        ----------
        folder : path
            The folder of saved results.

        Examples
        --------
        >>> import tempfile
        >>> from pgmpy_brain import simulate
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     BrainBehaviorModel(["Fa", "Fb"]).fit(simulate.study("a").table).save(folder)
        ...     BrainBehaviorModel.load(folder).markov_blankets_
        {'Fa': {'R1'}, 'Fb': {'R2'}}
        """
        files = read_folder(Path(folder))
        parameters, results = read_model(Path(folder))
        check_known(parameters, cls().get_params(), f"setting, as saved in {folder}, named")
        model = cls(**parameters)
        model.__dict__.update(results)
        model._gives_arrays = False
        model._derive()
        model._loaded_files = files if FILE_NAME in files else {}
        return model

    def _repr_html_(self) -> str:
        return report.summary_html(self) if hasattr(self, "posteriors_") else super()._repr_html_()

    def _repr_mimebundle_(self, **options: Any) -> dict[str, str]:
        # Notebooks ask this first, and scikit-learn's would answer with its diagram of the parameters.
        if not hasattr(self, "posteriors_"):
            return super()._repr_mimebundle_(**options)
        return {"text/plain": self.summary(), "text/html": self._repr_html_()}
