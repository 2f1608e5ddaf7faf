"""The geometry of a network's figure: where nodes and names go, and how large they are, in points."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from spinflow.arrays import Floats, Ints
from spinflow.errors import InputError, listing
from spinflow.reports import layout
from spinflow.reports.canvas import text_widths
from spinflow.reports.network import Network
from spinflow.reports.wording import shortened

Positions = Mapping[str, Sequence[float]]

MOST_CIRCLED = 36  # nodes that are drawn as circles around their names
MOST_CLEARED_EDGES = 200
WIDEST_CIRCLED = 5.2  # a name's width, in font sizes
MOST_NAMED = 150  # nodes that all get a name
NAMED_OF_MANY = 30  # past that, this many of the largest do
AVOIDED_EDGES = 200  # the strongest, which names keep clear of
WIDEST_FRAME = 640
WIDEST_SPACING = 60  # between a node and its nearest, on average
CRAMPED = 0.4  # the share of the frame that nodes need, past which the layout is stretched to fill it
SIDES = np.array([(0, 1), (0, -1), (1, 0), (-1, 0), (0.7, 0.7), (-0.7, 0.7), (0.7, -0.7), (-0.7, -0.7)])


@dataclass(frozen=True)
class Plan:
    places: Floats
    radii: Floats
    pitch: float
    """The side of the square that each node has to itself, on average."""
    font: float
    circled: bool
    """Whether the names stand inside the nodes."""
    lattice: Floats | None
    """Each node's column and row, when its name gives them. The grid's sides are then numbered instead."""
    named: Ints
    label_places: Floats
    label_halves: Floats

    @property
    def cell(self) -> float:
        """The distance between a lattice's rows."""
        return float(np.diff(np.unique(self.places[:, 1])).min())

    @property
    def corners(self) -> Floats:
        margins = self.radii[:, None] + (0 if self.lattice is None else self.cell / 2 + 8)
        labels = [self.label_places - self.label_halves, self.label_places + self.label_halves]
        return np.concatenate([self.places - margins, self.places + margins, *labels])


def plan(network: Network, values: Floats | None, positions: Positions | None) -> Plan:
    """Nodes grow with their `values`, or else with their strength."""
    count = len(network.names)
    lattice = None if positions else layout.lattice(network)
    fixed = _given(network.names, positions) if positions else lattice
    sizes = network.totals(np.abs(network.weights)) if values is None else np.abs(values)
    widths = text_widths([shortened(name) for name in network.names])
    circled = values is None and fixed is None and count <= MOST_CIRCLED and widths.max() <= WIDEST_CIRCLED
    frame = np.array([1, 0.78]) * min(120 + 90 * np.sqrt(count), WIDEST_FRAME)
    if lattice is not None:
        frame *= 0.8
    pitch = float(np.sqrt(frame.prod() / count))

    nameable = count if values is None or count <= MOST_CIRCLED else np.count_nonzero(values)
    named = np.argsort(-sizes, kind="stable")[: nameable if nameable <= MOST_NAMED else NAMED_OF_MANY]
    font = 8.5 if count <= MOST_CIRCLED else 7.5 if len(named) <= 70 and count <= 300 else 6.5
    if circled:
        radii = np.full(count, max(font * widths.max() / 2 + 3, 13))
        rooms = np.full((count, 2), 2 * radii[0] + 22)
    else:
        radii = min((0.17 if count <= MOST_NAMED else 0.13) * pitch, 7) * (
            0.35 + 0.65 * np.sqrt(sizes / (sizes.max() or 1))
        )
        radii *= 1 if values is None else np.where(values == 0, 1.1, 1.3)
        rooms = np.full((count, 2), 0.45 * pitch)
        rooms[named] = np.maximum(
            rooms[named], font * np.column_stack([widths[named] + 2, np.full(len(named), 4.2)])
        )
    if fixed is None:
        places = layout.layout(network)
        if (rooms[:, 0] * rooms[:, 1]).sum() > CRAMPED * frame.prod():
            places *= (np.array([1, 0.95]) * np.ptp(places) / np.ptp(places, axis=0).clip(1)) ** 0.9
            frame[1] = 0.95 * frame[0]
        spacious = WIDEST_SPACING * (1.4 if circled else 1)
        places = layout.spread(places * min(_scale(places, frame), spacious), rooms)
    else:
        places = (fixed - fixed.min(axis=0)) * _scale(fixed, frame)
    if circled and 0 < np.count_nonzero(network.weights) <= MOST_CLEARED_EDGES:
        places = layout.cleared(places, network.pairs, network.weights, radii[0], rooms[0, 0])

    if lattice is not None:
        named = named[:0]
    halves = font * np.column_stack([widths[named] / 2 + 0.15, np.full(len(named), 0.58)])
    label_places = places[named] if circled else _label_places(network, places, radii, named, halves)
    return Plan(places, radii, pitch, font, circled, lattice, named, label_places, halves)


def _given(names: list[str], positions: Positions) -> Floats:
    if missing := [name for name in names if name not in positions]:
        raise InputError(f"`positions` lacks {listing(missing)}.")
    return np.array([positions[name] for name in names], dtype=float)


def _scale(places: Floats, frame: Floats) -> float:
    """The factor at which the places just fit the frame."""
    return float(1 / ((np.ptp(places, axis=0) / frame).max() or 1))


def _label_places(
    network: Network, places: Floats, radii: Floats, named: Ints, label_halves: Floats
) -> Floats:
    """Put each name on the side of its node where it covers least. Edges count as rows of specks."""
    lines = places[network.pairs[np.argsort(-np.abs(network.weights), kind="stable")[:AVOIDED_EDGES]]]
    shares = np.linspace(0.1, 0.9, 7)[:, None, None]
    specks = (lines[:, 0] + shares * (lines[:, 1] - lines[:, 0])).reshape(-1, 2)
    count = len(places) + len(specks)
    centres = np.concatenate([places, specks, np.full((len(named), 2), np.inf)])
    halves = np.concatenate([np.column_stack([radii, radii]), np.full(specks.shape, 0.7), label_halves])
    for _ in range(3):  # later rounds let a name make way for those that came after it
        for slot, node in enumerate(named, count):
            centres[slot] = np.inf
            options = places[node] + SIDES * (radii[node] + 1) + np.sign(SIDES) * halves[slot]
            near = np.flatnonzero(
                np.abs(centres[:, 1] - places[node, 1]) < 3 * (radii.max() + halves[slot, 1])
            )
            low = np.maximum(centres[near] - halves[near], (options - halves[slot])[:, None])
            depths = (np.minimum(centres[near] + halves[near], (options + halves[slot])[:, None]) - low).clip(
                0
            )
            centres[slot] = options[(depths[..., 0] * depths[..., 1]).sum(axis=1).argmin()]
    return centres[count:]
