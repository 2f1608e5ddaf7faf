"""Cross-validation's work: each fold's paths, and later its cuts."""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from spinflow.arrays import Floats
from spinflow.heatflow import support, tuning
from spinflow.heatflow.design import Design
from spinflow.heatflow.folds import Folds
from spinflow.heatflow.problem import Problem
from spinflow.heatflow.schedule import Arrays, Job, Schedule, side_by_side
from spinflow.progress import Progress

MAX_KEPT = 20_000_000  # cells of all the folds together, up to which they are made only once

Fold = tuple[Problem, Design]
"""The training rows' problem, and the held-out rows."""


class Validation:
    """`problem_on` makes the problem of the rows that have these weights."""

    def __init__(
        self, folds: Folds, problem_on: Callable[[Floats, Progress], Problem], schedule: Schedule, cells: int
    ) -> None:
        self.folds, self._problem_on, self._schedule = folds, problem_on, schedule
        self._keeps = cells * folds.count < MAX_KEPT
        self._kept: dict[int, Fold] = {}

    def fold(self, index: int, progress: Progress) -> Fold:
        if index in self._kept:
            return self._kept[index]
        held_out = self.folds.held_out(index)
        problem = self._problem_on(self.folds.weights - held_out, lambda _: progress(0.0))
        fold = problem, problem.design_of(held_out)
        if self._keeps:
            self._kept[index] = fold
        return fold

    def whole_paths(self, grid: tuning.Grid, times: Floats, tops: Floats) -> list[Arrays]:
        """Each fold's part of the surface, in shards that any worker may take."""
        count, together = self.folds.count, 2 if len(times) == 1 else 1  # a lone path would idle a thread

        def score_fold(index: int, progress: Progress) -> Arrays:
            fold = self.fold(index, progress)
            jobs = [_path(fold, grid, t, top, None) for t, top in zip(times, tops, strict=True)]
            return _stacked(side_by_side(jobs, progress))

        def shard(number: int, progress: Progress) -> Arrays:
            indices = range(count)[together * number : together * (number + 1)]
            return _stacked(side_by_side([partial(score_fold, index) for index in indices], progress))

        shards = self._schedule.anywhere(shard, -(-count // together), 0.05, 0.75)
        return [fold for arrays in shards for fold in _unstacked(arrays)]

    def staged_paths(self, grid: tuning.Grid, times: Floats, tops: Floats) -> list[Arrays]:
        """The same in this process, where the two limits can go first and show how far the others need go."""
        count, here = self.folds.count, self._schedule.here
        folds = here([partial(self.fold, index) for index in range(count)], 0.05, 0.1)
        found: dict[int, list[Arrays]] = {}

        def follow(rows: Sequence[int], depth: int | None, start: float, end: float) -> None:
            jobs = [_path(fold, grid, times[row], tops[row], depth) for row in rows for fold in folds]
            paths = here(jobs, start, end)
            found.update({row: paths[count * place : count * (place + 1)] for place, row in enumerate(rows)})

        inner = range(1, len(times) - 1)
        follow([0, len(times) - 1], None, 0.1, 0.35)
        last = max(map(tuning.best_step, found.values())) + tuning.PAST_LIMITS
        follow(inner, last + 1, 0.35, 0.7)
        follow([row for row in inner if tuning.best_step(found[row]) == last], None, 0.7, 0.75)
        return [_stacked([found[row][index] for row in sorted(found)]) for index in range(count)]

    def cuts(
        self,
        t: float,
        lambda_: float,
        heat_time: float,
        optima: list[tuple[Floats, Floats]],
        candidates: support.Candidates,
    ) -> list[Arrays]:
        """Each fold's score of the cuts, on its own optimum."""

        def score(index: int, progress: Progress) -> Arrays:
            problem, held_out = self.fold(index, progress)
            refitter = support.Refitter(problem, t, lambda_, *optima[index], heat_time)
            return refitter.score(held_out, candidates, progress)

        return self._schedule.here([partial(score, index) for index in range(self.folds.count)], 0.85, 1)


def _path(fold: Fold, grid: tuning.Grid, t: float, top: float, depth: int | None) -> Job[Arrays]:
    return partial(tuning.score_path, *fold, grid, t, top, depth)


def _stacked(parts: list[Arrays]) -> Arrays:
    return {name: np.array([part[name] for part in parts]) for name in parts[0]}


def _unstacked(arrays: Arrays) -> list[Arrays]:
    return [dict(zip(arrays, values, strict=True)) for values in zip(*arrays.values(), strict=True)]
