"""Deciding how columns become -1 and +1, and applying those codings."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any, NoReturn

import numpy as np

from spinflow.arrays import Array, Floats, Spins
from spinflow.errors import NAMES_SHOWN, InputError, listing
from spinflow.schemas.base import Notice
from spinflow.schemas.data import Coding, Cut
from spinflow.schemas.datasets import ColumnSummary, Value
from spinflow.tables.summary import describe_values
from spinflow.tables.table import MISSING, Table, as_slice, look_up
from spinflow.tables.values import AFFIRMATIVE, key, keys, rank

MissingValues = list[Value] | dict[str, list[Value]]
TILE = 256  # rows copied at once when a block changes its memory order, to stay in the cache


def setting_for(name: str, setting: object) -> Any:
    """A column's share of a setting that is given either for all columns or by name."""
    return setting.get(name) if isinstance(setting, dict) else setting


def values_left(column: ColumnSummary, absent: Sequence[Value]) -> list[Value]:
    """The listed values of a column that do not mean "missing"."""
    if not absent:
        return column.values
    dropped = keys(absent)
    return [value for value in column.values if key(value) not in dropped]


def words_left(column: ColumnSummary, absent: Sequence[Value]) -> list[str]:
    return [value for value in values_left(column, absent) if isinstance(value, str)] if column.n_text else []


def refuse(columns: Sequence[ColumnSummary], fault: str, fix: str) -> NoReturn:
    seen = "; ".join(map(describe_values, columns[:NAMES_SHOWN]))
    more = f"; and {len(columns) - NAMES_SHOWN} more" if len(columns) > NAMES_SHOWN else ""
    subject = "This column is" if len(columns) == 1 else "These columns are"
    raise InputError(f"{subject} {fault}: {seen}{more}. {fix}")


def plan(
    columns: Sequence[ColumnSummary],
    missing_values: MissingValues,
    positive: Value | dict[str, Value] | None = None,
    binarize: Cut | dict[str, Cut] | None = None,
) -> list[Coding]:
    """Each column's coding. A cut at the median is infinite here, because it needs the cells."""
    codings, unfit, empty = [], [], []
    for column in columns:
        absent = setting_for(column.name, missing_values) or []
        values, cut = values_left(column, absent), setting_for(column.name, binarize)
        is_numeric = cut is not None and not words_left(column, absent)
        if not values and column.n_values is not None:
            empty.append(column)
        elif cut is not None and not is_numeric and isinstance(binarize, dict):
            refuse(
                [column], "not all numbers", "`binarize` needs numbers: list the rest in `missing_values`."
            )
        elif is_numeric and not (0 < len(values) <= 2 and _stays_binary(values, cut, binarize)):
            at = math.inf if cut == "median" else cut
            codings.append(Coding.model_construct(name=column.name, cut=at, missing_values=absent))
        elif len(values) > 2 or column.n_values != len(column.values):
            unfit.append(column)
        else:
            codings.append(_two_sided(column, values, absent, positive))
    if unfit:
        refuse(
            unfit,
            "not binary",
            'Leave a column out with `exclude`, split its numbers with `binarize` (a cut, or "median"), '
            "or list the values that mean missing in `missing_values`.",
        )
    if empty:
        refuse(empty, "empty", "Leave a column out with `exclude`.")
    _side_constants(codings, positive)
    return codings


def _stays_binary(values: Sequence[Value], cut: Cut | None, binarize: object) -> bool:
    """A scale may show only two of its values, so a cut applies to those too, but not to true/false."""
    return cut == "median" or (isinstance(values[0], bool) and not isinstance(binarize, dict))


def _two_sided(
    column: ColumnSummary, values: list[Value], absent: list[Value], positive: Value | dict[str, Value] | None
) -> Coding:
    low, high = sorted(values, key=rank) if column.n_text and len(values) == 2 else (values[0], values[-1])
    if len(values) == 1:
        return Coding(name=column.name, negative=low, missing_values=absent)
    if (wanted := setting_for(column.name, positive)) is not None:
        if key(wanted) == key(low):
            low, high = high, low
        elif key(wanted) != key(high) and isinstance(positive, dict):
            raise InputError(f"`positive` is {wanted!r} for a column without it: {describe_values(column)}.")
    return Coding(name=column.name, positive=high, negative=low, missing_values=absent)


def _side_constants(codings: Sequence[Coding], positive: Value | dict[str, Value] | None) -> None:
    """Put a constant column on the side that its value takes in the other columns."""
    pairs = [coding for coding in codings if coding.positive is not None]
    if len(pairs) == len(codings) and positive is None:
        return
    highs = Counter(key(pair.positive) for pair in pairs if pair.positive is not None)
    lows = Counter(key(pair.negative) for pair in pairs if pair.negative is not None)
    for coding in codings:
        if (value := coding.negative) is None or coding.positive is not None:
            continue
        is_high = value.casefold() in AFFIRMATIVE if isinstance(value, str) else value > 0
        if highs[key(value)] != lows[key(value)]:
            is_high = highs[key(value)] > lows[key(value)]
        if (wanted := setting_for(coding.name, positive)) is not None and (
            isinstance(positive, dict) or key(wanted) == key(value)
        ):
            is_high = key(wanted) == key(value)
        if is_high:
            coding.positive, coding.negative = value, None
    if positive is not None and not isinstance(positive, dict):
        taken = {coding.positive for coding in codings if coding.positive is not None}
        if key(positive) not in keys(taken):
            raise InputError(f"`positive` is {positive!r}, which no two-valued column holds.")


def median_cut(numbers: Floats, weights: Floats | None) -> float:
    """The least value of the upper half, in the most even split that keeps equal values together."""
    known = ~np.isnan(numbers)
    distinct, codes = np.unique(numbers[known], return_inverse=True)
    if len(distinct) < 2:
        return float(distinct.max(initial=0))
    below = np.cumsum(np.bincount(codes, None if weights is None else weights[known]))
    return float(distinct[1 + np.argmin(np.abs(2 * below[:-1] - below[-1]))])


def coding_notices(codings: Sequence[Coding], columns: Sequence[ColumnSummary]) -> list[Notice]:
    """Point out codings that are easy to get by accident."""
    notices = []
    pairs = {c.name: (c.negative, c.positive) for c in codings if None not in (c.negative, c.positive)}
    usual = [pair for pair, _ in Counter(pairs.values()).most_common(1)]
    # A pair such as 0/9 among columns of 0/1, or 1/"?", may be a constant and a code for "missing".
    strange = {
        pair
        for pair in set(pairs.values())
        if len({*pair, *usual[0]}) == 3 or isinstance(pair[0], str) != isinstance(pair[1], str)
    }
    if odd := [name for name, pair in pairs.items() if pair in strange]:
        low, high = pairs[odd[0]]
        message = (
            f"Check the values in {listing(odd)}, such as {low!r} (coded -1) and {high!r} (+1). "
            "If one of them means missing, list it in `missing_values`."
        )
        notices.append(Notice(code="unusual_values", message=message, variables=odd))
    flattened = [
        column.name
        for coding, column in zip(codings, columns, strict=True)
        if coding.cut is not None and column.kind == "binary" and column.n_text == 0
        if (column.values[0] >= coding.cut) == (column.values[1] >= coding.cut)  # type: ignore[operator]
    ]
    if flattened:
        message = (
            f"The cut makes the two-valued {listing(flattened)} constant. `binarize` can name its columns."
        )
        notices.append(Notice(code="cut_flattens", message=message, variables=flattened))
    return notices


def require_known_values(codings: Sequence[Coding], columns: Mapping[str, ColumnSummary]) -> None:
    """Refuse new data in which a column holds a value that its coding does not cover."""
    for coding in codings:
        column = columns[coding.name]
        if coding.cut is not None:
            if words_left(column, coding.missing_values):
                refuse([column], "not all numbers", f"The fit cut it at {coding.cut:g}.")
            continue
        sides = [side for side in (coding.negative, coding.positive) if side is not None]
        left = keys(values_left(column, coding.missing_values))
        # A column that was constant in the fit may show its other value now.
        if column.n_values != len(column.values) or len(left | keys(sides)) > 2:
            refuse([column], "not coded as in the fit", f"There it held {listing(sides)}.")


def to_spins(table: Table, codings: Sequence[Coding]) -> Spins:
    """Rows by variables in C order: -1, +1, or 0 for a missing cell."""
    spins = np.empty((table.n_rows, len(codings)), np.int8)
    for places, block in table.blocks([coding.name for coding in codings]):
        coded = _code_block(block, [codings[place] for place in places.tolist()], table.labels)
        columns, step = as_slice(places), TILE if np.isfortran(coded) else table.n_rows
        for start in range(0, table.n_rows, step):
            spins[start : start + step, columns] = coded[start : start + step]
    return spins


def _code_block(block: Array, codings: Sequence[Coding], labels: Mapping[str, list[str]]) -> Spins:
    """Code all columns as numbers at once, then mend those that hold text or `missing_values`."""
    tests = [(0.0, 1) if coding.name in labels else _test(coding) for coding in codings]
    points, signs = np.array(tests).T
    small, is_cut = block.dtype == np.int8, [coding.cut is not None for coding in codings]
    if small:
        whole = np.where((abs(points) < 128) & (points == np.rint(points)), points, MISSING)
        passed = block == whole.astype(np.int8)
    else:
        passed = block == points
    if any(is_cut):
        above = block > (np.ceil(points) - 1).clip(MISSING, 127).astype(np.int8) if small else block >= points
        passed = np.where(is_cut, above, passed)
    spins: Spins = passed.view(np.int8)
    spins += spins
    spins -= 1
    if (signs < 0).any():
        spins *= signs.astype(np.int8)
    if not block.min() > (MISSING if small else -np.inf):
        spins *= block != MISSING if small else ~np.isnan(block)
    for place, coding in enumerate(codings):
        if coding.name in labels:
            meanings = [_spin(label, coding) for label in labels[coding.name]]
            spins[:, place] = look_up(block[:, place], np.array([*meanings, 0], np.int8))
        elif coding.missing_values:
            for absent in keys(coding.missing_values):
                if isinstance(absent, float):
                    spins[block[:, place] == absent, place] = 0
    return spins


def _test(coding: Coding) -> tuple[float, int]:
    """The number that a column's cells are compared with, and the spin of those that pass."""
    if coding.cut is not None:
        return coding.cut, 1
    value, sign = (coding.negative, -1) if coding.positive is None else (coding.positive, 1)
    return math.inf if value is None or isinstance(value, str) else float(value), sign


def _spin(label: str, coding: Coding) -> int:
    found = key(label)
    if found is None or found in keys(coding.missing_values):
        return 0
    if coding.cut is not None:
        return 1 if isinstance(found, float) and found >= coding.cut else -1
    if coding.positive is not None:
        return 1 if found == key(coding.positive) else -1
    return -1 if coding.negative is not None and found == key(coding.negative) else 1
