"""The network around the functions."""

import math
from collections.abc import Hashable
from typing import Any

import networkx as nx
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.patches import FancyBboxPatch

from pgmpy_brain.estimator import BlanketEstimator
from pgmpy_brain.exceptions import InputError
from pgmpy_brain.report.orientation import oriented_edges
from pgmpy_brain.report.style import GREY, INK, PALE, WIDTH, Figure, colour_of, label, styled

TO_FUNCTIONS, BETWEEN_REGIONS = 0.1, 0.5  # the least probability of an edge that is drawn
MAX_REGIONS = 120
_ROW, _ARCS, _CHARACTER = 0.3, 2.0, 0.072  # inches
_UNDETERMINED: dict[str, Any] = {"color": GREY, "linewidth": 0.8, "linestyle": ":"}


@styled
def plot_network(model: BlanketEstimator, max_regions: int = 20) -> Figure:
    """Draw the functions, the regions nearest to them in the network, and the links between those regions.

    Lines are wider the more probable they are. A link between regions has an arrowhead only where the data orient it.
    A link to a function never has one, because its direction is assumed. A link on which the chains disagree
    is dotted.

    Parameters
    ----------
    model : BlanketEstimator
        A fitted model.
    max_regions : int, default 20
        How many regions to draw, up to 120. The blankets are always drawn whole.

    Returns
    -------
    matplotlib.figure.Figure

    Examples
    --------
    >>> from pgmpy_brain import BrainBehaviorModel, simulate
    >>> model = BrainBehaviorModel(functions=["Fa", "Fb"]).fit(simulate.study("c").table)
    >>> plot_network(model)
    <Figure ...>
    """
    if not 1 <= max_regions <= MAX_REGIONS:
        raise InputError(f"max_regions must be from 1 to {MAX_REGIONS}, not {max_regions!r}.")
    known = model.region_graph_.link_probabilities if model.region_graph_ else pd.DataFrame(dtype=float)
    links = known.reindex(index=model.regions_, columns=model.regions_).fillna(0)
    regions = _in_rows(model, links, _nearest(model, links, max_regions))
    height = max(len(regions) * _ROW, len(model.posteriors_) * 0.5, 1.0)
    figure = Figure((WIDTH, height + 0.85))
    axes = figure.add_axes((0, 0, 1, 1), xlim=(0, WIDTH), ylim=(height + 0.45, -0.4))  # so that a unit is an inch
    axes.set_axis_off()

    rows = {region: (row + 0.5) * height / len(regions) for row, region in enumerate(regions)}
    box = max(1.2, 0.25 + _CHARACTER * max((len(label(region)) for region in regions), default=0))
    left, right = _ARCS + 0.15, _ARCS + 0.15 + box
    reported = set().union(*model.markov_blankets_.values())
    for region, y in rows.items():
        style = {"facecolor": "#EEF1F4", "edgecolor": INK} if region in reported else {"facecolor": "white"}
        patch = FancyBboxPatch((left, y - 0.11), box, 0.22, "round,pad=0,rounding_size=0.06", linewidth=0.8, zorder=3)
        patch.set(**{"edgecolor": PALE, **style})
        axes.add_artist(patch)
        axes.text(left + box / 2, y, label(region), ha="center", va="center_baseline", size=8.5, zorder=4)
    shown = "Regions" if len(regions) == len(links) else f"{len(regions)} of {len(links):,} regions"
    axes.text(left + box / 2, -0.15, shown, ha="center", color=GREY)
    _draw_arcs(axes, model, links, rows, left)
    _draw_functions(axes, model, rows, right, height)

    keys = {f"probability {p:g}": Line2D([], [], color=GREY, linewidth=_width(p)) for p in (1, 0.5, 0.1)}
    keys["not in the blanket"] = Line2D([], [], color=GREY, linewidth=1.2, linestyle=(0, (3, 2)))
    if _undetermined(model):
        keys["undetermined"] = Line2D([], [], **_UNDETERMINED)
    figure.legend(keys.values(), keys, loc="lower center", ncols=len(keys), fontsize=8, labelcolor=GREY)
    return figure


def _width(probability: float) -> float:
    return 0.6 + 2.0 * probability**2


def _undetermined(model: BlanketEstimator) -> list[tuple[Hashable, Hashable]]:
    """List the links on which the chains disagree, and that some chain would draw."""
    if model.diagnostics_ is None:
        return []
    rows = model.diagnostics_.undetermined.itertuples()
    return [(row.parent, row.child) for row in rows if row.kind == "link" and row.high >= BETWEEN_REGIONS]


def _nearest(model: BlanketEstimator, links: pd.DataFrame, most: int) -> list[Hashable]:
    """Choose the blankets, then the regions that the shortest and most probable paths join to a function."""
    graph = nx.from_pandas_adjacency(links.where(links >= BETWEEN_REGIONS, 0))
    inclusion = model.inclusion_.fillna(0).max(axis=1)
    functions = object()
    graph.add_node(functions)
    graph.add_weighted_edges_from((functions, region, p) for region, p in inclusion[inclusion >= TO_FUNCTIONS].items())
    # A step costs more than the least probable link, so that every direct neighbour comes first.
    distance = nx.single_source_dijkstra_path_length(graph, functions, weight=lambda _, __, edge: 2 - edge["weight"])
    reported = set().union(*model.markov_blankets_.values())
    order = sorted(
        links.index, key=lambda region: (region not in reported, distance.get(region, math.inf), -inclusion.at[region])
    )
    return order[: max(most, len(reported))]


def _in_rows(model: BlanketEstimator, links: pd.DataFrame, regions: list[Hashable]) -> list[Hashable]:
    """Order the regions so that each lies near its functions and its neighbours, and few lines cross."""
    between = links.loc[regions, regions].to_numpy()
    between = between * (between >= BETWEEN_REGIONS)
    pull = 4 * model.inclusion_.loc[regions].fillna(0).to_numpy()
    anchors = (np.arange(pull.shape[1]) + 0.5) / pull.shape[1] * len(regions)
    rows = np.arange(len(regions))

    def strain(rows: np.ndarray) -> float:
        return (between * abs(rows[:, None] - rows)).sum() / 2 + (pull * abs(rows[:, None] + 0.5 - anchors)).sum()

    for _ in range(3):
        for region in range(len(regions)):
            moves = [np.where(np.arange(len(rows)) == region, row - 0.5, rows) for row in range(len(rows) + 1)]
            rows = min([rows, *(move.argsort().argsort() for move in moves)], key=strain)
    return [regions[place] for place in rows.argsort()]


def _draw_arcs(axes: Axes, model: BlanketEstimator, links: pd.DataFrame, rows: dict[Hashable, float], x: float) -> None:
    if model.region_graph_ is None:
        axes.text(x - 0.2, min(rows.values()), "Links between regions\nwere not examined", ha="right", va="top", c=GREY)
        return
    oriented, regions, angles = oriented_edges(model.region_graph_), list(rows), np.linspace(0, np.pi, 41)
    shown = np.argwhere(np.triu(links.loc[regions, regions] >= BETWEEN_REGIONS))
    unsure = [link for link in _undetermined(model) if rows.keys() >= set(link)]
    for first, second in [*((regions[upper], regions[lower]) for upper, lower in shown), *unsure]:
        middle, radius = (rows[first] + rows[second]) / 2, abs(rows[second] - rows[first]) / 2
        bulge = _ARCS * math.tanh(1.2 * radius / _ARCS)
        solid = {"color": GREY, "linewidth": _width(links.at[first, second]), "alpha": 0.4}
        style = _UNDETERMINED if (first, second) in unsure else solid
        axes.plot(x - bulge * np.sin(angles), middle - radius * np.cos(angles), **style)
        # Arcs meet at their ends, so the arrowhead goes in the middle.
        for edge, marker in (((first, second), "v"), ((second, first), "^")):
            if edge in oriented:
                axes.plot(x - bulge, middle, marker=marker, color=INK, markersize=6, gid="arrowhead")


def _draw_functions(
    axes: Axes, model: BlanketEstimator, rows: dict[Hashable, float], start: float, height: float
) -> None:
    end, steps = min(start + 2.6, WIDTH - 1.75), np.linspace(0, 1, 31)
    axes.text(end, -0.15, "Functions", color=GREY)
    for place, (function, found) in enumerate(model.posteriors_.items()):
        y, colour = (place + 0.5) * height / len(model.posteriors_), colour_of(model, function)
        for region, inclusion in found.inclusion.loc[list(rows)].items():
            if region in found.blanket or inclusion >= TO_FUNCTIONS:
                curve = rows[region] + (y - rows[region]) * steps**2 * (3 - 2 * steps)
                dashes = "solid" if region in found.blanket else (0, (3, 2))
                axes.plot(start + steps * (end - start), curve, c=colour, linewidth=_width(inclusion), linestyle=dashes)
        box = {"boxstyle": "round,pad=0.5", "facecolor": colour, "edgecolor": "none"}
        axes.text(end + 0.04, y, label(function, 18), va="center", color="white", weight="bold", bbox=box)
