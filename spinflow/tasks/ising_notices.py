"""The warnings of an Ising fit."""

from collections.abc import Iterable, Iterator

from spinflow.arrays import Bools
from spinflow.errors import listing
from spinflow.ising import degenerate
from spinflow.ising.network import Network
from spinflow.schemas.base import Notice


def notices(network: Network, names: list[str]) -> Iterator[Notice]:
    sample, edges = network.sample, network.edges
    constant = degenerate.rarer_counts(sample) == 0

    def about(code: str, flags: Bools, message: str) -> Iterator[Notice]:
        if variables := [names[node] for node in flags.nonzero()[0]]:
            yield Notice(code=code, message=f"{message}: {listing(variables)}.", variables=variables)

    def about_groups(code: str, groups: Iterable[Iterable[int]], message: str) -> Iterator[Notice]:
        if named := [tuple(names[node] for node in group) for group in groups]:
            variables = list(dict.fromkeys(name for group in named for name in group))
            yield Notice(code=code, message=f"{message}: {listing(named)}.", variables=variables)

    yield from about(
        "not_converged", ~network.converged, "These nodes did not converge, so their edges may be wrong"
    )
    yield from about(
        "constant", constant, "These variables never vary in the rows that count, so they have no edges"
    )
    yield from about(
        "too_rare",
        ~sample.included & ~constant,
        "The rarer value of these variables has the weight of one row or less, so `ebic` leaves them out",
    )
    yield from about(
        "nearly_constant",
        degenerate.nearly_constant(sample),
        f"These variables vary in fewer than {degenerate.FEW_ROWS} rows, so little can be learned of them",
    )
    yield from about_groups(
        "duplicate",
        degenerate.copies(sample),
        "These variables are equal or opposite in every row, so the data cannot say which of them another "
        "variable's edge belongs to. Keep one of each group",
    )
    yield from about(
        "separation",
        degenerate.separated(network),
        "Neighbours predict these variables without error, always or for one value. The edges stand, but the "
        "penalty sets the size of the strongest ones, whose true weights may be larger",
    )
    yield from about(
        "rare_unscaled",
        degenerate.hidden_by_rarity(network),
        "A fixed or `theory` lambda is not scaled to rare variables, and gave these no neighbour. "
        "`refit` and `ebic` can see them",
    )
    yield from about_groups(
        "opposite_signs",
        zip(edges.sources[edges.opposed], edges.targets[edges.opposed], strict=True),
        "The two ends of these edges disagree on the sign",
    )
    yield from about_groups(
        "never_together", degenerate.never_together(sample), "No row has both of these, so they get no edge"
    )
    yield from about(
        "imputed",
        sample.imputed,
        "These variables have missing cells, which were drawn from the model. Each node's `n_samples` "
        "counts only the rows where it was observed",
    )
    if (rows := sample.packed.weights.sum()) < sample.p:
        message = f"With {rows:,.0f} rows for {sample.p:,} variables, only very strong edges can be found."
        yield Notice(code="few_rows", message=message)
    if not len(edges.weights):
        yield Notice(code="empty_network", message=f"No edge was found. {_why_empty(network)}")


def _why_empty(network: Network) -> str:
    if len(network.sample.nodes) < 2:
        return "Fewer than two variables vary."
    if network.search is not None:
        return (
            "No pair had enough evidence: `criterion` lists the closest, and a generous `fdr` asks for less."
        )
    if len(network.fits.theta):
        return 'No two nodes chose each other; `"rule": "or"` keeps the edges that one end chose.'
    if network.lasso.path_criteria.size:
        return "At every node the criterion was best with no neighbour: see each node's `path`."
    return "At this lambda every coefficient is zero."
