"""A fitted network's arrays as the fields of an `IsingResult`.

They are plain dicts, which pydantic turns into models far faster than one constructor call each.
"""

import math
from typing import Any

import numpy as np

from spinflow.arrays import Array, Floats
from spinflow.ising import diagnostics
from spinflow.ising.diagnostics import NodeDiagnostics
from spinflow.ising.network import Network
from spinflow.tasks.ising_summary import summary

Record = dict[str, Any]

NEAR_MISSES = 10
ZERO_MARGIN = 1e-5  # a dual margin this small is a tie, within the solver's tolerance


def describe(network: Network, figures: NodeDiagnostics | None, names: list[str], order: list[str]) -> Record:
    """`names` are the network's variables, and `order` is how the user had them."""
    place = {name: index for index, name in enumerate(order)}
    described = {"edges": _edges(network, names, place), "nodes": _nodes(network, names)}
    result: Record = {**described, "criterion": _criterion(network, names)}
    if figures is not None:
        unique = ~(figures.c_min == 0) & ~(figures.dual_margin < ZERO_MARGIN) | (network.search is not None)
        columns = figures._asdict() | {
            "alpha": 1 - figures.incoherence,
            "unique": unique,
            "converged": network.converged,
        }
        for node, record, included in zip(
            described["nodes"], _records(columns), network.sample.included, strict=True
        ):
            node["diagnostics"] = record if included else None
        result["diagnostics"] = _worst(network, figures, bool(unique.all()), names)
    described["nodes"].sort(key=lambda node: place[node["name"]])
    return result


def _records(columns: dict[str, Array]) -> list[Record]:
    """One dict for each row of these columns, with None for NaN."""
    records: list[Record] = [{} for _ in next(iter(columns.values()))]
    for name, column in columns.items():
        for record, value in zip(records, column.tolist(), strict=True):
            record[name] = value if value == value else None
    return records


def _edges(network: Network, names: list[str], place: dict[str, int]) -> list[Record]:
    sources, targets, weights, _ = network.edges
    places, variables = np.array([place[name] for name in names]), np.array(list(place), object)
    first, second = np.sort([places[sources], places[targets]], axis=0)
    columns = {
        "source": variables[first],
        "target": variables[second],
        "sign": np.where(weights > 0, 1, -1),
        "weight": weights,
        "weight_01": 4 * weights,
    }
    if network.standard_errors is not None:
        columns["standard_error"] = network.standard_errors
    order = np.lexsort([second, first])
    return _records({name: column[order] for name, column in columns.items()})


def _nodes(network: Network, names: list[str]) -> list[Record]:
    sample, own, fits = network.sample, network.fits, network.lasso
    columns = {
        "name": np.array(names, object),
        "n_samples": sample.sizes,
        "mean": sample.ones / np.where(sample.sizes > 0, sample.sizes, 1),
        "field": network.fields,
        "threshold_01": 2 * (network.fields - np.bincount(own.owners, own.theta, sample.p)),
        "joint_field": network.joint_fields,
        "lambda": network.lambdas,
    }
    nodes = _records(columns)
    neighbours, theta = columns["name"][own.neighbours].tolist(), own.theta.tolist()
    starts = own.starts.tolist()
    for node, start, stop in zip(nodes, starts, starts[1:], strict=False):
        node["coefficients"] = dict(zip(neighbours[start:stop], theta[start:stop], strict=True))
        node["neighborhood"] = {name: 1 if value > 0 else -1 for name, value in node["coefficients"].items()}
    for row, length in enumerate(np.isfinite(fits.path_criteria).sum(axis=1).tolist()):
        if length:
            nodes[fits.nodes[row]]["path"] = {
                "lambda": fits.path_lambdas[row, :length].tolist(),
                "criterion": fits.path_criteria[row, :length].tolist(),
                "degree": fits.path_degrees[row, :length].tolist(),
            }
    return nodes


def _criterion(network: Network, names: list[str]) -> Record | None:
    if network.search is None:
        return None
    pairs, evidence = network.search.near_misses(NEAR_MISSES)
    sources, targets = np.array(names, object)[np.array(np.divmod(pairs, len(names)))]
    misses = _records({"source": sources, "target": targets, "evidence": evidence})
    return {"threshold": network.threshold, "near_misses": misses}


def _worst(network: Network, figures: NodeDiagnostics, unique: bool, names: list[str]) -> Record:
    sample = network.sample

    def extreme(function: np.ufunc, values: Floats) -> float | None:
        value = float(function.reduce(values))
        return None if math.isnan(value) else value

    c_min, d_max = extreme(np.fmin, figures.c_min), diagnostics.largest_eigenvalue(sample)
    incoherence = None if c_min == 0 else extreme(np.fmax, figures.incoherence)
    degree = int(np.bincount(network.arcs[0], minlength=1).max())
    n, p = float(sample.packed.weights.sum()), len(sample.nodes)
    theorem = None
    if incoherence is not None and c_min is not None:
        theorem = diagnostics.theorem(1 - incoherence, c_min, d_max, degree, n, p)
    return {
        "c_min": c_min,
        "d_max": d_max,
        "incoherence": incoherence,
        "alpha": None if incoherence is None else 1 - incoherence,
        "max_degree": degree,
        "control_parameter": diagnostics.control_parameter(degree, n, p),
        "theorem": theorem and theorem._asdict(),
        "kkt_residual": extreme(np.fmax, figures.kkt_residual),
        "dual_margin": extreme(np.fmin, figures.dual_margin),
        "unique": unique,
        "converged": bool(network.converged.all()),
        "detectable_weight": extreme(np.fmax, figures.detectable_weight),
        "summary": summary(network, figures, names),
    }
