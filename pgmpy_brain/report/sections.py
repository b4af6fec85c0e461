"""A part of a report."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from matplotlib.figure import Figure
    from pandas import DataFrame


@dataclass(frozen=True)
class Section:
    """A heading, then paragraphs, figures and tables. All text is plain: nothing in it is read as markup.

    Attributes
    ----------
    title : str
        The heading.
    text : list of str
        The paragraphs.
    figures, tables : list of tuple
        Each matplotlib figure or DataFrame with its caption. A table's index is shown only if it has a name, and a
        long table is cut short, so put the rows that matter first. A function that gives a figure is called only
        when the page is written.
    finding, methods : str
        Sentences to add to the opening of the report, and to its methods paragraph.
    warnings : list of str
        These join the report's own, to which its first screen points. A section that has nothing else gets no heading.
    brains : list of tuple
        Each a function that takes ``view=`` and ``slices=``, as `plot_cuboids` does, with its caption. The report
        draws it in each of its views, before the other figures.

    Examples
    --------
    >>> Section("Scans", ["All scans were checked by eye."]).figures
    []
    """

    title: str
    text: list[str] = field(default_factory=list)
    figures: Sequence[tuple[Figure | Callable[[], Figure], str]] = field(default_factory=list)
    tables: list[tuple[DataFrame, str]] = field(default_factory=list)
    finding: str = ""
    methods: str = ""
    warnings: list[str] = field(default_factory=list)
    brains: Sequence[tuple[Callable[..., Figure], str]] = field(default_factory=list)
