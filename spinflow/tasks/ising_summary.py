"""What a network's diagnostics mean, in plain words."""

from statistics import median

import numpy as np

from spinflow.ising.diagnostics import NodeDiagnostics
from spinflow.ising.network import Network


def summary(network: Network, figures: NodeDiagnostics, names: list[str]) -> str:
    sentences = [_found(network), _detectable(figures, names), _incoherence(network, figures)]
    if not network.converged.all():
        sentences.insert(0, "Some nodes did not converge, so do not rely on this fit.")
    return " ".join(filter(None, sentences))


def _found(network: Network) -> str:
    count, settings = len(network.edges.weights), network.settings
    if not count:
        return "No edge was found."
    found = f"{count:,} edges were found" if count > 1 else "One edge was found"
    if settings.selection != "refit":
        return f"{found}. The l1 penalty shrinks the weights, and sets no bound on false edges."
    risk = "the chance of any false one" if settings.fdr is None else "the expected share of false ones"
    level = 100 * (settings.fdr or settings.fwer)
    return f"{found}. Leaving aside stand-ins for missed edges, {risk} is held to about {level:.3g}%."


def _detectable(figures: NodeDiagnostics, names: list[str]) -> str:
    weights = figures.detectable_weight
    if not (known := weights[~np.isnan(weights)].tolist()):
        return ""
    typical, worst = median(known), int(np.nanargmax(weights))
    return (
        f"This sample can detect a weight of about {typical:.2g} ({4 * typical:.2g} in 0/1 coding) at a "
        f"typical node, and {weights[worst]:.2g} at the hardest, {names[worst]!r}. "
        "An absent edge may just be weaker than that."
    )


def _incoherence(network: Network, figures: NodeDiagnostics) -> str:
    if (figures.c_min == 0).any():
        return "Some node's neighbours are collinear, so the data cannot tell their weights apart."
    count = int((figures.incoherence >= 1).sum())
    if not count:
        return ""
    where = f"Incoherence is above 1 at {count} of {len(network.sample.nodes)} nodes"
    if network.settings.selection == "refit":
        return f"{where}, which would mislead plain l1 selection; this fit does not depend on it."
    return f"{where}, where l1 selection may keep false edges however large the sample; `refit` does not."
