"""Charts of a fitted model: inclusion, probability tables, the data behind a blanket, and the chains."""

import itertools
import math
import textwrap
from collections.abc import Hashable

import numpy as np
from matplotlib.ticker import EngFormatter
from scipy.special import betaincinv

from pgmpy_brain.data.ordering import in_canonical_order
from pgmpy_brain.data.variables import Columns
from pgmpy_brain.discovery.graph.diagnostics import Diagnostics
from pgmpy_brain.discovery.leaf.preparation import PSEUDO_COUNTS
from pgmpy_brain.estimator import BlanketEstimator
from pgmpy_brain.exceptions import InputError, check_known
from pgmpy_brain.families.states import conditional, family_counts
from pgmpy_brain.report.finding import reported
from pgmpy_brain.report.style import GREY, INK, PALE, PALETTE, WIDTH, Figure, colour_of, label, styled
from pgmpy_brain.report.wording import probability, rounded

MAX_ROWS, MAX_PANELS = 16, 6
_MAX_POINTS = 2000


@styled
def plot_inclusion(model: BlanketEstimator, max_regions: int = 12) -> Figure:
    """Draw the probability that each region is in each function's blanket.

    Parameters
    ----------
    model : BlanketEstimator
        A fitted model.
    max_regions : int, default 12
        How many of the most probable regions to draw. The blankets, which are in colour, are always drawn whole.

    Returns
    -------
    matplotlib.figure.Figure

    Examples
    --------
    >>> from pgmpy_brain import BrainBehaviorModel, simulate
    >>> model = BrainBehaviorModel(functions=["Fa", "Fb"]).fit(simulate.study("c").table)
    >>> len(plot_inclusion(model).axes)
    2
    """
    chosen = set().union(*model.markov_blankets_.values())
    best = model.inclusion_.max(axis=1).sort_values(ascending=False, kind="stable")
    regions = sorted(best.index, key=lambda region: region not in chosen)[: max(max_regions, len(chosen))]
    n_columns = min(len(model.posteriors_), 3)
    n_rows = math.ceil(len(model.posteriors_) / n_columns)
    figure = Figure((WIDTH, n_rows * (0.22 * len(regions) + 0.6) + 0.25), layout="constrained")
    for place, (function, found) in enumerate(model.posteriors_.items()):
        axes, inclusion = figure.add_subplot(n_rows, n_columns, place + 1), found.inclusion.loc[regions]
        colours = [colour_of(model, function) if region in found.blanket else PALE for region in regions]
        bars = axes.barh(range(len(regions)), inclusion.fillna(0), 0.72, color=colours)
        untestable = set(found.untestable)
        texts = [
            "untestable" if math.isnan(p) else probability(p) + "*" * (region in untestable)
            for region, p in inclusion.items()
        ]
        axes.bar_label(bars, texts, padding=3, size=8)
        axes.set_yticks(range(len(regions)), [] if place % n_columns else [label(region) for region in regions])
        axes.set(xlim=(0, 1.2), xticks=[0, 0.5, 1], ylim=(len(regions) - 0.4, -0.6), title=label(function, 22))
        axes.set_xlabel("Inclusion probability")
        axes.spines["bottom"].set_bounds(0, 1)
        axes.tick_params(axis="y", length=0)
    return figure


def _parents_of(model: BlanketEstimator, function: Hashable) -> list[Hashable]:
    """List a function's blanket, the most probable region first, and then its covariates."""
    check_known([function], model.posteriors_, "function")
    found = model.posteriors_[function]
    return [*reported(found), *found.covariates]


def _encoded(model: BlanketEstimator, names: list[Hashable]) -> Columns:
    return model.nodes().select(names).complete()


def has_probability_table(model: BlanketEstimator, function: Hashable) -> bool:
    """Say whether a function and all its parents have states."""
    return bool(_encoded(model, [function, *_parents_of(model, function)]).n_states.all())


@styled
def plot_probability_table(model: BlanketEstimator, function: Hashable) -> Figure:
    """Draw a discrete function's probabilities for each combination of its parents' states.

    Each has the 95% credible interval of a flat prior, and the number of subjects behind it. Combinations that no
    subject has are left out, and so are all but the 16 commonest.

    Parameters
    ----------
    model : BlanketEstimator
        A fitted model.
    function : hashable
        A function that has states, as do its blanket and covariates.

    Returns
    -------
    matplotlib.figure.Figure

    Examples
    --------
    >>> from pgmpy_brain import BrainBehaviorModel, simulate
    >>> model = BrainBehaviorModel(functions=["Fa", "Fb"]).fit(simulate.study("c").table)
    >>> plot_probability_table(model, "Fa")
    <Figure ...>
    """
    if not has_probability_table(model, function):
        raise InputError(
            f"{function!r} or one of its parents is continuous, so it has no table. Use plot_blanket_data."
        )
    parents = _parents_of(model, function)
    columns = _encoded(model, [function, *parents])
    states, *given = (list(map(rounded, own or ())) for own in columns.states)
    counts = family_counts(columns, list(range(len(parents) + 1))).reshape(len(states), -1)
    totals = counts.sum(axis=0)
    kept = np.sort(np.argsort(-totals, kind="stable")[: min(MAX_ROWS, np.count_nonzero(totals))])
    counts, totals, rows = counts[:, kept], totals[kept], np.arange(len(kept))
    estimates = conditional(counts, PSEUDO_COUNTS[model.parameters])
    low, high = (betaincinv(counts + 1, totals - counts + len(states) - 1, tail) for tail in (0.025, 0.975))

    drawn = [1] if len(states) == 2 else range(len(states))
    figure = Figure((WIDTH, len(rows) * max(0.25, 0.1 * len(drawn)) + 1.2), layout="constrained")
    key, axes = figure.subplots(1, 2, sharey=True, width_ratios=[min(len(parents) + 0.7, 6), 2.5])
    combinations = np.unravel_index(kept, [len(names) for names in given]) if parents else ()
    most = min(24, 72 // (len(parents) + 1))
    cells = [[label(names[code], most) for code in codes] for names, codes in zip(given, combinations, strict=True)]
    for x, (heading, texts) in enumerate(zip([*parents, "Subjects"], [*cells, list(map(str, totals))], strict=True)):
        key.text(x, -0.7, _wrapped(heading, most), ha="center", va="bottom", weight="bold", size=8)
        for y, text in enumerate(texts):
            key.text(x, y, text, ha="center", va="center", size=8.5)
    key.set(xlim=(-0.5, len(parents) + 0.4), ylim=(len(rows) - 0.5, -0.5), yticks=[])
    key.set_axis_off()
    for place, (state, marker) in enumerate(zip(drawn, itertools.cycle("osD^v"))):
        colour = colour_of(model, function) if len(drawn) == 1 else PALETTE[place % len(PALETTE)]
        heights = rows + 0.7 * ((place + 0.5) / len(drawn) - 0.5)
        axes.hlines(heights, low[state], high[state], colour, linewidth=2, alpha=0.5)
        axes.plot(estimates[state], heights, marker, color=colour, clip_on=False)
    if len(drawn) > 1:
        figure.legend(axes.lines, [label(state, 20) for state in states], loc="outside right upper")
    outcome = f"{label(function, 24)} = {label(states[1], 16)}" if len(drawn) == 1 else label(function)
    axes.set(xlim=(0, 1), xlabel=f"Probability of {outcome}")
    axes.grid(axis="x", color="#E1E6EA")
    for row in rows[::2]:
        axes.axhspan(row - 0.5, row + 0.5, color="#F3F5F7", zorder=0)
    axes.spines["left"].set_visible(False)
    return figure


def _wrapped(name: Hashable, width: int) -> str:
    return "\n".join(label(line) for line in textwrap.wrap(str(name), width, max_lines=5, placeholder="…"))


@styled
def plot_blanket_data(model: BlanketEstimator, function: Hashable) -> Figure:
    """Draw a function against each region of its blanket, one dot a subject, with no adjustment.

    Parameters
    ----------
    model : BlanketEstimator
        A fitted model.
    function : hashable
        A function whose blanket is not empty. Its six most probable regions are drawn, and up to 2,000 subjects.

    Returns
    -------
    matplotlib.figure.Figure

    Examples
    --------
    >>> from pgmpy_brain import BrainBehaviorModel, simulate
    >>> model = BrainBehaviorModel(functions=["Fa", "Fb"]).fit(simulate.study("b").table)
    >>> plot_blanket_data(model, "Fa").axes[0].get_xlabel()
    'R5'
    """
    check_known([function], model.posteriors_, "function")
    regions = reported(model.posteriors_[function])[:MAX_PANELS]
    if not regions:
        raise InputError(f"No region was found for {function!r}, so there is nothing to draw. Use plot_inclusion.")
    columns, rng = _encoded(model, [function, *regions]), np.random.default_rng(0)
    columns = columns.take(rng.permutation(in_canonical_order(columns)[1])[:_MAX_POINTS])
    spread = columns.values + (columns.n_states > 0)[:, None] * rng.uniform(-0.2, 0.2, columns.values.shape)
    n_rows = math.ceil(len(regions) / 3)
    n_columns = math.ceil(len(regions) / n_rows)
    figure = Figure((min(WIDTH, 1 + 3.2 * n_columns), 2.4 * n_rows), layout="constrained")
    for place, region in enumerate(regions, 1):
        axes = figure.add_subplot(n_rows, n_columns, place)
        axes.scatter(spread[place], spread[0], 12, colour_of(model, function), alpha=0.45, lw=0, rasterized=True)
        axes.set(xlabel=_wrapped(region, 32), ylabel="" if (place - 1) % n_columns else label(function, 28))
        axes.locator_params(nbins=4)
        for axis, states in ((axes.xaxis, columns.states[place]), (axes.yaxis, columns.states[0])):
            if states:
                axis.set_ticks(range(len(states)), [label(rounded(state), 14) for state in states])
    return figure


@styled
def plot_chains(diagnostics: Diagnostics | None) -> Figure:
    """Draw each chain's log posterior, and how the chains' disagreement fell.

    Parameters
    ----------
    diagnostics : Diagnostics
        The ``diagnostics_`` of a fitted model or of a `GibbsSearch`.

    Returns
    -------
    matplotlib.figure.Figure

    Examples
    --------
    >>> from pgmpy_brain import BrainBehaviorModel, simulate
    >>> model = BrainBehaviorModel(functions=["Fa", "Fb"]).fit(simulate.study("d", n_regions=20).table)
    >>> len(plot_chains(model.diagnostics_).axes[0].lines)
    8
    """
    if diagnostics is None:
        raise InputError("No chains were run. Fit with region_graph=True.")
    if diagnostics.exact:
        raise InputError("No chains were needed: this graph is small, so its edge probabilities are exact.")
    figure = Figure((WIDTH, 2.3), layout="constrained")
    traces, errors = figure.subplots(1, 2, width_ratios=[3, 2])
    scores = diagnostics.score_trace - diagnostics.score_trace.max()
    for trace, colour in zip(scores, itertools.cycle([*PALETTE, INK, GREY])):
        traces.plot(np.linspace(0, 100, len(trace)), trace, color=colour, linewidth=0.6, alpha=0.6)
    traces.set(xlabel="Per cent of the run, after warm-up", ylabel="Log posterior, less the best", xlim=(0, 100))
    moves, error = diagnostics.error_trace.T
    errors.plot(moves, error, "o-", color=PALETTE[0], markersize=3)
    errors.axhline(diagnostics.tolerance, color=GREY, linestyle="--", linewidth=1)
    errors.annotate("tolerance", (0, diagnostics.tolerance), (4, 3), textcoords="offset points", color=GREY)
    errors.set(xlabel="Moves of each chain", ylabel="Largest standard error", xlim=(0, 1.05 * moves[-1]))
    errors.set_ylim(0, 1.25 * max(error.max(), diagnostics.tolerance))
    errors.xaxis.set_major_formatter(EngFormatter(sep=""))
    return figure
