"""The records kept in Redis, and every way in which a job's record can change.

A job advances in steps, and each step is one run of its task on one worker. The first step runs the whole
task. If that reaches a fan-out, one step for each shard follows, then another run of the whole task.
A step has a serial number and is held under a lease. A step that is run again gets a new number, so whatever
its former holder reports is ignored, and the job ends exactly once.
"""

from datetime import datetime, timedelta
from typing import Literal

from pydantic import BaseModel, Field

from spinflow.schemas.jobs import DatasetEntry, JobSummary, Problem, Status
from spinflow.store.refs import Ref

SILENCES_PER_ATTEMPT = 3  # a whole worker mostly dies of causes other than the job that it holds


class DatasetRecord(DatasetEntry):
    """A dataset whose table and summary are in its folder."""

    format: Literal[1] = 1


class Step(BaseModel):
    """A run of the task that is waiting in the queue, or is held by a worker."""

    shard: int | None = None
    """None to run the whole task."""
    worker: str | None = None
    lease_until: datetime | None = None
    share: float = 0.0
    deaths: int = 0
    """Of its process, under a living worker."""
    silences: int = 0
    """Of its worker."""


class FanOut(BaseModel):
    """A call of `fan_out` whose shards are under way."""

    call: int
    """Its place among the task's calls."""
    count: int
    start: float
    end: float
    issued: int = 0
    done: int = 0


class ShardDone(BaseModel):
    """The step's shard is stored."""


class Succeeded(BaseModel):
    """The result is stored, and so is the dataset that the task made, if any."""

    dataset: DatasetRecord | None = None


Outcome = FanOut | ShardDone | Succeeded | Problem


class JobRecord(JobSummary):
    """The truth about a job. The queue and the indexes follow from it."""

    format: Literal[1] = 1
    owner: str
    request: str | None = None
    """The request's JSON when it is short; otherwise that is a file."""
    uses: list[str] = Field(default_factory=list)
    """The datasets and jobs whose files must stay until this job has ended."""
    idempotency_key: str | None = None
    fingerprint: str | None = None
    steps: dict[int, Step] = Field(default_factory=lambda: {0: Step()})
    last_serial: int = 0
    fan_out: FanOut | None = None
    stored_calls: int = 0
    """How many calls of `fan_out` have all their shards stored."""
    seconds: float = 0.0
    """The running time of the steps that are done."""
    dataset: DatasetRecord | None = None

    @property
    def ref(self) -> Ref:
        return Ref(self.owner, "jobs", self.id)

    def summary_json(self) -> bytes:
        return self.model_dump_json(include=set(JobSummary.model_fields)).encode()

    def claim(self, serial: int, worker: str, now: datetime, lease: timedelta) -> None:
        """Give a waiting step to a worker."""
        if (step := self.steps.get(serial)) and step.worker is None:
            step.worker, step.lease_until = worker, now + lease
            self.status, self.started_at = "running", self.started_at or now

    def renew(self, serial: int, share: float, now: datetime, lease: timedelta) -> None:
        """Note a step's progress, and extend its lease once a fifth of it has run."""
        if (step := self.steps.get(serial)) and step.lease_until:
            step.share = share
            if step.lease_until < now + 0.8 * lease:
                step.lease_until = now + lease
            self._add_up_progress()

    def settle(self, serial: int, outcome: Outcome, seconds: float, now: datetime, workers: int) -> None:
        """Take in how a step ended, and queue what follows from it."""
        if self.steps.pop(serial, None) is None:
            return
        self.seconds += seconds
        match outcome:
            case Problem():
                self.end("failed", now, outcome)
            case Succeeded():
                self.dataset, self.progress = outcome.dataset, 1.0
                self.end("succeeded", now)
            case FanOut():
                self.fan_out, self.stored_calls = outcome.model_copy(), outcome.call
                self._issue_shards(self.fan_out, workers)
            case ShardDone():
                assert self.fan_out
                self.fan_out.done += 1
                self._issue_shards(self.fan_out, workers)

    def hand_back(self, serial: int) -> None:
        """Queue a held step again."""
        if step := self.steps.pop(serial, None):
            self._add_step(Step(shard=step.shard, deaths=step.deaths, silences=step.silences))
            if self.fan_out is None and not self.stored_calls:
                self.status = "queued"

    def bury(self, serial: int, cause: str, now: datetime, attempts: int) -> None:
        """Queue a step again after the death of its process, unless that has happened too often."""
        if step := self.steps.get(serial):
            step.deaths += 1
            why = f"its process died {step.deaths} times; the last time, {cause}"
            self._retry(serial, step.deaths < attempts, why, now)

    def bury_silent(self, now: datetime, attempts: int) -> None:
        """Likewise, take back each step whose lease has run out."""
        for serial, step in list(self.steps.items()):
            if step.lease_until and step.lease_until < now and not self.ended:
                step.silences += 1
                why = f"its worker stopped answering {step.silences} times"
                self._retry(serial, step.silences < SILENCES_PER_ATTEMPT * attempts, why, now)

    def end(self, status: Status, now: datetime, error: Problem | None = None) -> None:
        """End the job, unless it has ended. Workers drop their steps when they find them gone."""
        if not self.ended:
            self.status, self.finished_at, self.error, self.steps = status, now, error, {}

    def _retry(self, serial: int, allowed: bool, why_not: str, now: datetime) -> None:
        if allowed:
            self.restarts += 1
            self.hand_back(serial)
        else:
            detail = f"The job was given up after {why_not}. The usual reason is that memory ran out."
            self.end("failed", now, Problem.of(500, "worker_died", detail))

    def _add_step(self, step: Step) -> None:
        self.last_serial += 1
        self.steps[self.last_serial] = step

    def _issue_shards(self, fan_out: FanOut, workers: int) -> None:
        """Keep only one shard under way for each worker, so that other jobs get their turn between shards."""
        self._add_up_progress()
        while fan_out.issued < fan_out.count and len(self.steps) < max(workers, 1):
            self._add_step(Step(shard=fan_out.issued))
            fan_out.issued += 1
        if fan_out.done == fan_out.count:
            self.fan_out, self.stored_calls = None, fan_out.call + 1
            self._add_step(Step())

    def _add_up_progress(self) -> None:
        share = sum(step.share for step in self.steps.values())
        if fan_out := self.fan_out:
            share = fan_out.start + (fan_out.end - fan_out.start) * (fan_out.done + share) / fan_out.count
        self.progress = min(max(self.progress, share), 1.0)
