"""Where the pieces of a fit run, and the progress that they add up to."""

from collections.abc import Callable
from functools import partial
from typing import TypeVar

from spinflow import threads
from spinflow.arrays import Array
from spinflow.progress import Progress, part

Outcome = TypeVar("Outcome")
Job = Callable[[Progress], Outcome]
Arrays = dict[str, Array]
Shard = Callable[[int, Progress], Arrays]
FanOut = Callable[[Shard, int, float, float], list[Arrays]]
"""Returns shard(index, progress) for each index below a count, between two shares of the whole progress."""


def side_by_side(jobs: list[Job[Outcome]], progress: Progress) -> list[Outcome]:
    """Run jobs on the budget's threads, and report the mean of their progress."""
    done = [0.0] * len(jobs)

    def run(index: int) -> Outcome:
        def report(share: float) -> None:
            done[index] = max(done[index], share)
            progress(sum(done) / len(done))

        outcome = jobs[index](report)
        report(1.0)
        return outcome

    return threads.map(run, range(len(jobs)))


class Schedule:
    """Runs pieces between two shares of a progress that never falls."""

    def __init__(self, progress: Progress, fan_out: FanOut | None) -> None:
        self._progress, self._fan_out, self._share = progress, fan_out, 0.0

    def report(self, share: float) -> None:
        self._share = max(self._share, share)
        self._progress(self._share)

    def heartbeat(self, share: float) -> None:
        """Give the caller the chance to stop the work, without claiming progress."""
        self._progress(self._share)

    def here(self, jobs: list[Job[Outcome]], start: float, end: float) -> list[Outcome]:
        return side_by_side(jobs, part(self.report, start, end))

    def anywhere(self, shard: Shard, count: int, start: float, end: float) -> list[Arrays]:
        """On other workers, if there is a way to them."""
        if self._fan_out is None:
            return self.here([partial(shard, index) for index in range(count)], start, end)
        outcomes = self._fan_out(shard, count, start, end)
        self._share = end
        return outcomes
