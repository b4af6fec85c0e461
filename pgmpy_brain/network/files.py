"""Networks in files that pgmpy reloads with every name intact."""

from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import networkx as nx
from pgmpy.factors.continuous import LinearGaussianCPD
from pgmpy.factors.discrete import TabularCPD
from pgmpy.models import DiscreteBayesianNetwork, LinearGaussianBayesianNetwork
from pgmpy.readwrite import XMLBIFWriter

from pgmpy_brain.exceptions import InputError


class _VerbatimWriter(XMLBIFWriter):
    # pgmpy's writer turns spaces and accents in state names into underscores, though its reader takes any text.
    def _make_valid_state_name(self, state_name: Any) -> str:
        return str(state_name)

    def get_values(self) -> dict[str, ElementTree.Element]:
        # pgmpy appends the probabilities one by one, in time that grows with the square of their number.
        tables = {
            cpd.variable: ElementTree.SubElement(self.definition[cpd.variable], "TABLE") for cpd in self.model.cpds
        }
        for cpd in self.model.cpds:
            tables[cpd.variable].text = " ".join(map(repr, cpd.get_values().ravel("F").tolist()))
        return tables


def write_network(network: DiscreteBayesianNetwork | LinearGaussianBayesianNetwork, folder: Path) -> None:
    """Write ``network.xmlbif`` or ``network.json``, for the ``load`` of the network's own class. Names become text."""
    network = _with_text_names(network)
    if isinstance(network, LinearGaussianBayesianNetwork):
        network.save(str(folder / "network.json"))
    else:
        (folder / "network.xmlbif").write_text(str(_VerbatimWriter(network)), encoding="utf-8")


def _with_text_names(network: Any) -> Any:
    """Copy a network. pgmpy sorts names to write XMLBIF, and its JSON would hold a number both as such and as text."""
    texts = [str(name) for name in network]
    for text in texts:
        if texts.count(text) > 1:
            raise InputError(f"Two columns would both be saved as {text!r}. Rename one of them.")
    renamed, graph = type(network)(), nx.relabel_nodes(nx.DiGraph(network), str)
    renamed.add_nodes_from(graph.nodes)
    renamed.add_edges_from(graph.edges)
    renamed.add_cpds(*map(_text_cpd, network.cpds))
    return renamed


def _text_cpd(cpd: TabularCPD | LinearGaussianCPD) -> TabularCPD | LinearGaussianCPD:
    child, *parents = map(str, cpd.variables)
    if isinstance(cpd, LinearGaussianCPD):
        return LinearGaussianCPD(child, cpd.beta, cpd.std, parents)
    states = {str(name): own for name, own in cpd.state_names.items()}
    return TabularCPD(child, cpd.variable_card, cpd.get_values(), parents, list(cpd.cardinality[1:]), states)
