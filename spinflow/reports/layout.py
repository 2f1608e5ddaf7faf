"""Where a network's nodes go. The same network always gets the same places."""

import re

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import connected_components, dijkstra
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist

from spinflow.arrays import Array, Floats, Ints
from spinflow.reports.network import Network

PIVOTS = 60  # nodes whose distances to all others set the first layout
MOST_REFINED = 1200  # nodes in a component; refining takes time and memory in their square
STRESS_STEPS = 200
STRESS_WORK = 3e7  # steps times pairs of nodes
SPREAD_STEPS = 60
CLEARING_ROUNDS = 4
TANGLED = 0.06  # the mean squared relative error of distances, which a grid stays well below
ASPECT = 1.45  # the wanted width over height

_ROW_AND_COLUMN = re.compile(r"(\D*)(\d{1,4})(\D+)(\d{1,4})(\D*)")


def lattice(network: Network) -> Floats | None:
    """The places that names such as `pixel_2_5` spell out, if the edges bear out that they are a grid."""
    matches = [match for name in network.names if (match := _ROW_AND_COLUMN.fullmatch(name))]
    if len(matches) < len(network.names) or len({match.group(1, 3, 5) for match in matches}) != 1:
        return None
    places = np.array([(int(match[4]), -int(match[2])) for match in matches], dtype=float)
    steps = np.abs(places[network.pairs[:, 0]] - places[network.pairs[:, 1]])
    shares = [np.abs(network.weights)[(steps == step).all(axis=1)].sum() for step in ((1, 0), (0, 1))]
    distinct = len(np.unique(places, axis=0)) == len(places)
    compact = np.prod(np.ptp(places, axis=0) + 1) <= 2 * len(places)
    return places if distinct and compact and min(shares) > 0.08 * np.abs(network.weights).sum() else None


def layout(network: Network) -> Floats:
    """Each component laid out by its distances, then packed, largest first. Nodes are about 1 apart."""
    size = len(network.names)
    graph = csr_array((_lengths(network.weights), tuple(network.pairs.T)), shape=(size, size))
    _, component = connected_components(graph, directed=False)
    members = np.split(np.argsort(component, kind="stable"), np.cumsum(np.bincount(component))[:-1])
    members.sort(key=len, reverse=True)
    shapes = [
        _shape(graph[nodes][:, nodes]) if len(nodes) > 2 else np.eye(2)[: len(nodes)] * (1, 0)
        for nodes in members
    ]
    places = np.empty((size, 2))
    places[np.concatenate(members)] = np.concatenate(_packed(shapes))
    return places


def spread(places: Floats, rooms: Floats) -> Floats:
    """Push nodes apart until each has an ellipse to itself. `rooms` holds their widths and heights."""
    turns = np.arange(len(places))
    places = places.copy()
    places += 1e-3 * np.column_stack([np.cos(turns), np.sin(turns)])  # parts equal places
    if len(places) > MOST_REFINED:
        return places
    for _ in range(SPREAD_STEPS):
        first, second = KDTree(places / rooms.max(axis=0)).query_pairs(1, output_type="ndarray").T
        apart = places[first] - places[second]
        distances = np.linalg.norm(2 * apart / (rooms[first] + rooms[second]), axis=1, keepdims=True)
        if (distances > 0.97).all():
            break
        push = 0.4 * apart * (1 / distances - 1).clip(0)
        np.add.at(places, first, push)
        np.add.at(places, second, -push)
    return places


def cleared(places: Floats, pairs: Ints, weights: Floats, radius: float, room: float) -> Floats:
    """Step round nodes off the edges that pass under them, which would look like two edges."""
    stakes = np.sqrt(np.abs(weights) / np.abs(weights).max())
    steps = np.append(0, np.outer([0.4, 0.9], np.exp(0.25j * np.pi * np.arange(8)))) * radius
    points, home = places @ (1, 1j), places @ (1, 1j)
    for _ in range(CLEARING_ROUNDS):
        for node in range(len(points)):
            options = np.tile(points, (len(steps), 1))
            options[:, node] += steps
            own = (pairs == node).any(axis=1)
            moved = options[:, node, None]
            costs = _under(moved, options[:, pairs[~own]], radius)[:, 0] @ stakes[~own]
            covered = _under(options, options[:, pairs[own]], radius)
            covered[:, pairs[own].T, np.arange(own.sum())] = 0
            costs += covered.sum(axis=1) @ stakes[own]
            costs += 4 * (1 - np.delete(np.abs(options - moved), node, axis=1) / room).clip(0).sum(axis=1)
            points[node] += steps[(costs + 0.02 * np.abs(moved[:, 0] - home[node]) ** 2 / radius**2).argmin()]
    return np.column_stack([points.real, points.imag])


def _under(points: Array, lines: Array, radius: float) -> Floats:
    """For each option, how deep each line runs through each point's circle. Places are complex numbers."""
    start, along = lines[:, None, :, 0], (lines[..., 1] - lines[..., 0])[:, None]
    offsets = points[..., None] - start
    distances = np.abs(offsets - along * (offsets / along).real.clip(0, 1))
    depths: Floats = (1 - distances / (1.35 * radius)).clip(0)
    return depths


def _lengths(weights: Floats) -> Floats:
    """Strong edges are short. Where negative edges are the exception, they are long."""
    if not len(weights):
        return weights
    sizes = np.maximum(np.abs(weights), 1e-100)
    lengths: Floats = ((sizes / np.median(sizes)) ** -0.4).clip(0.6, 1.8)
    negative = weights < 0
    return lengths * np.where(negative, 3, 1) if negative.mean() < 0.3 else lengths


def _shape(graph: csr_array) -> Floats:
    places = _scaling(graph)
    if len(places) <= MOST_REFINED:
        distances = dijkstra(graph, directed=False)
        np.fill_diagonal(distances, np.inf)
        places = _refined(places, distances)
        stress = ((cdist(places, places) / distances - 1) ** 2)[np.isfinite(distances)].mean()
        if len(places) > PIVOTS and stress > TANGLED:
            places = _gathered(places, distances)
    places = _upright(places, graph)
    nearest = KDTree(places).query(places, k=2)[0][:, 1]
    return _coiled(places / max(float(nearest.mean()), 1e-4 * float(np.ptp(places))))


def _coiled(places: Floats) -> Floats:
    """Wind a long, thin shape such as a chain into a spiral, so that it fills a page."""
    (along, across), (length, breadth) = (places - places.min(axis=0)).T, np.ptp(places, axis=0)
    spacing = breadth + 1.6
    if length < 6 * spacing:
        return places
    angles = np.sqrt(20 + 4 * np.pi * along / spacing)
    radii = spacing * angles / (2 * np.pi) + across
    return np.column_stack([radii * np.cos(angles), radii * np.sin(angles)])


def _scaling(graph: csr_array) -> Floats:
    """Multidimensional scaling from a few far-flung pivots (Brandes and Pich, 2006)."""
    size = graph.shape[0]
    if size <= PIVOTS:
        distances = dijkstra(graph, directed=False)
    else:
        both_ways, rows, nearest = graph + graph.T, [], np.full(size, np.inf)
        for _ in range(PIVOTS):
            rows.append(dijkstra(both_ways, indices=int(nearest.argmax())))
            nearest = np.minimum(nearest, rows[-1])
        distances = np.array(rows).T
    centred = distances**2 - (distances**2).mean(axis=0)
    centred -= centred.mean(axis=1, keepdims=True)
    values, vectors = np.linalg.eigh(centred.T @ centred)
    places: Floats = centred @ vectors[:, -2:] / np.maximum(values[-2:], 1e-9 * values[-1]) ** 0.25
    places += np.random.default_rng(0).normal(size=places.shape) * 1e-3 * places.std()  # parts twins
    return places


def _refined(places: Floats, distances: Floats) -> Floats:
    """Minimise sum (|x_i - x_j| - d_ij)^2 / d_ij^2 by majorisation (Gansner, Koren and North, 2004)."""
    weights, pull = distances**-2, (1 / distances).astype(np.float32)
    inverse = np.linalg.inv(np.diag(weights.sum(axis=1)) - weights + 1 / len(places))
    for _ in range(_steps(places)):
        target = _pulled(places, -pull / np.sqrt(_squares(places, 1e-6)))
        places, before = np.column_stack([inverse @ axis for axis in target.T]), places
        if np.abs(places - before).max() < 2e-3:
            break
    return places


def _gathered(places: Floats, distances: Floats) -> Floats:
    """Where a plane cannot hold the distances, keep neighbours together instead, by t-SNE."""
    nearness = (distances.min(axis=1, keepdims=True) / distances) ** 4
    nearness /= nearness.sum(axis=1, keepdims=True)
    nearness = ((nearness + nearness.T) / 2).astype(np.float32)
    velocity, inertia = np.zeros_like(places), nearness.sum(axis=1, keepdims=True).clip(1)
    for _ in range(_steps(places)):
        kernel = 1 / _squares(places, 1)
        forces = (nearness - kernel * (len(places) / (kernel.sum() - len(places)))) * kernel
        velocity = 0.8 * velocity + _pulled(places, forces)
        places += velocity / inertia
    return places


def _steps(places: Floats) -> int:
    return min(STRESS_STEPS, int(STRESS_WORK / len(places) ** 2))


def _squares(places: Floats, offset: float) -> Array:
    """offset + |x_i - x_j|^2, by one product. What follows takes half as long in single precision."""
    lengths = (places**2).sum(axis=1) + offset / 2
    ones = np.ones(len(places))
    squares = np.column_stack([places, lengths, ones]) @ np.vstack([-2 * places.T, ones, lengths])
    return squares.astype(np.float32)


def _pulled(places: Floats, forces: Array) -> Floats:
    """For each i, the sum over j of forces_ij (x_j - x_i)."""
    sums = forces @ np.column_stack([places, np.ones(len(places))]).astype(np.float32)
    pulls: Floats = sums[:, :2] - sums[:, 2:] * places
    return pulls


def _upright(places: Floats, graph: csr_array) -> Floats:
    """Turn the long side level, or a grid's edges onto the axes, with early nodes at the top left."""
    points = (places - places.mean(axis=0)) @ (1, 1j)
    points = points * np.exp(-0.5j * np.angle((points**2).sum()))
    sources, targets = graph.nonzero()
    squareness = np.exp(4j * np.angle(points[sources] - points[targets])).mean()
    if abs(squareness) > 0.7:
        points = points * np.exp(-0.25j * np.angle(squareness))
    places = np.column_stack([points.real, points.imag])
    return places * np.where(np.arange(len(places)) @ places < 0, -1, 1) * (1, -1)


def _packed(shapes: list[Floats]) -> list[Floats]:
    """Fill shelves from the top. Small shapes stack beside a tall one."""
    gap = 1.1
    sizes = np.array([np.ptp(shape, axis=0) + gap for shape in shapes])
    width = max(sizes[:, 0].max(), np.sqrt(ASPECT * sizes.prod(axis=1).sum()))
    free = [(0.0, 0.0, width, np.inf)]  # rectangles as left, top, width, height; the last one is endless
    placed = []
    for shape, (wide, high) in zip(shapes, sizes, strict=True):
        slot = next(index for index, (*_, w, h) in enumerate(free) if wide <= w + 1e-9 and high <= h + 1e-9)
        left, top, slot_width, slot_height = free[slot]
        beside = (left + wide, top, slot_width - wide, high)
        below = (left, top - high, slot_width, slot_height - high)
        free[slot : slot + 1] = [rest for rest in (beside, below) if min(rest[2:]) >= gap - 1e-9]
        placed.append(shape + np.array([left - shape[:, 0].min(), top - shape[:, 1].max()]))
    return placed
