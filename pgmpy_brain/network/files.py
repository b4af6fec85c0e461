"""Networks in files that pgmpy reloads with every name intact."""

from pathlib import Path
from typing import Any

from pgmpy.models import DiscreteBayesianNetwork, LinearGaussianBayesianNetwork

from pgmpy_brain.structure.quiet_pgmpy import XMLBIFWriter


class _VerbatimWriter(XMLBIFWriter):
    # pgmpy's writer turns spaces and accents in state names into underscores, though its reader takes any text.
    def _make_valid_state_name(self, state_name: Any) -> str:
        return str(state_name)

    def __str__(self) -> str:
        for element in self.xml.iter():  # Columns may be named by numbers.
            element.text = None if element.text is None else str(element.text)
        return super().__str__()


def write_network(network: DiscreteBayesianNetwork | LinearGaussianBayesianNetwork, folder: Path) -> None:
    """Write ``network.xmlbif`` or ``network.json``, for the ``load`` of the network's own class."""
    if isinstance(network, LinearGaussianBayesianNetwork):
        network.save(str(folder / "network.json"))
    else:
        (folder / "network.xmlbif").write_text(str(_VerbatimWriter(network.copy())), encoding="utf-8")
