"""The known models that simulations, diagnoses and experiments describe."""

from dataclasses import dataclass, field

import numpy as np
from scipy.sparse.csgraph import connected_components

from spinflow import limits
from spinflow.arrays import Floats, Ints
from spinflow.errors import InputError, listing
from spinflow.graphs import generators
from spinflow.graphs.graph import Graph, from_edges, numbered
from spinflow.matrices import dense
from spinflow.progress import Progress, silent
from spinflow.schemas.data import DesignCoding
from spinflow.schemas.graphs import Known
from spinflow.schemas.regression import Family
from spinflow.schemas.simulate import Block, Effect, IsingSource, RegressionDesign
from spinflow.simulation import regression
from spinflow.tables import Table, from_array
from spinflow.tables.binary import setting_for
from spinflow.tables.features import features as coded_features
from spinflow.tables.values import tidy
from spinflow.tasks import graphs
from spinflow.tasks.context import Context
from spinflow.tasks.data import as_events, recode_spins
from spinflow.tasks.fits import load_fit

NOISE = 0.5
MEDIAN_HEAVY_NOISE = 0.8165  # of the size of Student's t with 2 degrees of freedom


@dataclass(frozen=True)
class IsingModel:
    graph: Graph
    fields: Floats
    observed: Floats | None = None  # each variable's share at +1 in the data that the model should resemble


@dataclass
class RegressionModel:
    names: list[str]
    groups: dict[str, Ints]
    features: regression.Features
    coefficients: Floats = field(default_factory=lambda: np.empty(0))
    target: str = "y"
    family: Family = "gaussian"
    intercept: float = 0.0
    noise: float = NOISE
    signal: float | None = None

    def draw(self, n_samples: int, seed: int, progress: Progress = silent) -> tuple[Floats, Floats]:
        """The features and the target."""
        limits.require_shape(n_samples, len(self.names) + 1)
        rng = np.random.default_rng([seed, 2])
        features = self.features.draw(n_samples, rng, progress)
        linear = self.intercept + features @ self.coefficients
        return features, regression.respond(linear, self.family, self.noise, rng)

    def table(self, features: Floats, target: Floats) -> Table:
        return from_array(np.column_stack([features, target]), [*self.names, self.target])


def ising_model(source: IsingSource, context: Context) -> IsingModel:
    if source.graph is None:
        model = _fitted_network(str(source.job), context)
    else:
        graph = _graph(source.graph, context)
        model = IsingModel(graph, np.zeros(graph.size))
    if source.fields is None:
        return model
    given = (
        source.fields if isinstance(source.fields, dict) else dict.fromkeys(model.graph.names, source.fields)
    )
    model.fields[_positions(list(given), model.graph.names, "fields")] = list(given.values())
    return IsingModel(model.graph, model.fields)


def regression_model(design: RegressionDesign, seed: int, context: Context) -> RegressionModel:
    """The model behind a regression simulation. `seed` draws its coefficients."""
    if design.blocks is not None:
        model = _blocks(design.blocks)
    elif design.graph is not None:
        model = _free_field(_graph(design.graph, context), design.epsilon)
    else:
        model = _fitted_regression(str(design.job), context.table(str(design.dataset)), context)
    for option, value in design.model_dump(include={"family", "intercept", "noise", "signal"}).items():
        if value is not None:
            setattr(model, option, value)

    if (given := design.coefficients) is not None:
        model.coefficients = np.zeros(len(model.names))
        model.coefficients[_positions(list(given), model.names, "coefficients")] = list(given.values())
    elif design.effects is not None or design.job is None:
        effects = _default_effects(len(model.groups)) if design.effects is None else design.effects
        ranges = [(_members(effect.group, model.groups), effect.low, effect.high) for effect in effects]
        model.coefficients = regression.group_sparse(
            len(model.names), ranges, np.random.default_rng([seed, 3])
        )
        if model.family == "poisson":
            model.signal = model.signal or 1.0
    if model.signal is not None and model.coefficients.any():
        direction = model.coefficients / np.abs(model.coefficients).max()
        if not (variance := model.features.variance(direction)) > 0:
            raise InputError("`signal` cannot be met, because the features with an effect do not vary.")
        model.coefficients = direction * model.signal / np.sqrt(variance)
    return model


def _graph(spec: Known, context: Context) -> Graph:
    graph = graphs.build(spec, context)
    if not graph.size:
        raise InputError("The graph has no nodes.")
    return graph


def _fitted_network(job: str, context: Context) -> IsingModel:
    fit = load_fit(job, context, "an Ising fit")
    sources, targets, weights = (
        [edge[key] for edge in fit["edges"]] for key in ("source", "target", "weight")
    )
    names, fields, means = ([node[key] for node in fit["nodes"]] for key in ("name", "joint_field", "mean"))
    # Under `min_sum` the model is of the population, of which the data are a selected part.
    observed = None if fit["settings"]["min_sum"] else np.array(means)
    return IsingModel(from_edges(sources, targets, weights, names), np.array(fields), observed)


def _blocks(blocks: list[Block]) -> RegressionModel:
    sizes = [block.size for block in blocks]
    limits.require(sum(sizes), limits.MAX_COLUMNS, "features")
    features = regression.Blocks(sizes, [block.correlation for block in blocks])
    return RegressionModel(numbered(sum(sizes)), generators.blocks(sizes), features)


def _free_field(graph: Graph, epsilon: float | None) -> RegressionModel:
    graphs.refuse_negative(graph)
    if RegressionModel.target in graph.names:
        raise InputError(
            f"The graph has a node named {RegressionModel.target!r}, which is the target's name."
        )
    groups = graph.groups or _components(graph)
    features = regression.FreeField(graph, epsilon or regression.default_epsilon(graph, len(groups)))
    return RegressionModel(graph.names, groups, features)


def _fitted_regression(job: str, table: Table, context: Context) -> RegressionModel:
    """A fit's model on the table's rows, in which a missing cell takes its column's mean."""
    fit = load_fit(job, context, "a regression fit")
    names, coding = fit["variables"], DesignCoding.model_validate(fit["coding"])
    limits.require_shape(table.n_rows, len(names))
    cells = np.ma.masked_invalid(dense(coded_features(table, coding)))
    rows = cells.filled(cells.mean(axis=0).filled(0))
    model = RegressionModel(
        names,
        {f"group{n}": np.array(_positions(group, names, "job")) for n, group in enumerate(fit["groups"], 1)},
        regression.Resampled(rows),
        np.array([fit["coefficients"][name] for name in names]),
        fit["target"],
        fit["settings"]["family"],
        fit["intercept"],
    )
    if model.family in ("gaussian", "huber"):
        sizes = np.abs(_target(table, model.target, coding) - model.intercept - rows @ model.coefficients)
        if np.isnan(sizes).all():
            raise InputError(f"The dataset has no value of {model.target!r} to measure the noise by.")
        heavy = np.nanmedian(sizes) / MEDIAN_HEAVY_NOISE
        model.noise = float(heavy if model.family == "huber" else np.sqrt(np.nanmean(sizes**2)))
    return model


def _target(table: Table, name: str, coding: DesignCoding) -> Floats:
    """As the fit had it: two labels are 0 and 1."""
    if coding.target is not None and isinstance(coding.target.positive, str):
        return as_events(recode_spins(table, [coding.target]))
    return table.column(name, setting_for(name, coding.missing_values) or [])


def _default_effects(n_groups: int) -> list[Effect]:
    first, third = Effect(group=1, low=0.5, high=0.7), Effect(group=3, low=-0.7, high=-0.5)
    return [first, third] if n_groups >= 3 else [first]


def _components(graph: Graph) -> dict[str, Ints]:
    _, labels = connected_components(graph.adjacency, directed=False)
    parts = np.split(np.argsort(labels, kind="stable"), np.cumsum(np.bincount(labels))[:-1])
    return {f"component{number}": members for number, members in enumerate(parts, 1)}


def _members(group: int | str, groups: dict[str, Ints]) -> Ints:
    if isinstance(group, int) and group <= len(groups):
        return list(groups.values())[group - 1]
    if group not in groups:
        raise InputError(f"`effects` names the group {group!r}, but the groups are {listing(groups)}.")
    return groups[str(group)]


def _positions(wanted: list[str], names: list[str], option: str) -> list[int]:
    position = {tidy(name): index for index, name in enumerate(names)}
    if unknown := [name for name in wanted if tidy(name) not in position]:
        raise InputError(f"`{option}` names {listing(unknown)}, but the variables are {listing(names)}.")
    return [position[tidy(name)] for name in wanted]
