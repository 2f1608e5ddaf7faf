"""The process in which tasks run.

It is forked from the warm worker, so that it can be killed at any moment, and it is kept from step to step,
so that a small job does not pay for the fork. It touches only files; the worker speaks to Redis.
"""

import mmap
import multiprocessing
import os
import signal
import threading
import time
from contextlib import suppress
from multiprocessing.connection import Connection

import psutil
import structlog

from spinflow import tasks
from spinflow.progress import Progress
from spinflow.schemas.kinds import KINDS
from spinflow.settings import NICENESS, Settings
from spinflow.store.files import REQUEST, RESULT, Files
from spinflow.store.problems import problem_for
from spinflow.store.records import JobRecord, Outcome, Succeeded

from .context import StepOver, WorkerContext

KEPT_BYTES = 200 * 2**20  # a process that has grown by more is replaced before its next step
ORPHAN_SECONDS = 0.2  # between checks that the worker is alive


class RunnerDiedError(Exception):
    """The message says how."""


class Runner:
    """The worker's handle on the process."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._share = memoryview(mmap.mmap(-1, 8)).cast("d")  # shared, so reporting progress costs nothing
        self._fork()

    @property
    def share(self) -> float:
        return self._share[0]

    def start(self, job: JobRecord, shard: int | None) -> None:
        if not self._process.is_alive():
            self.replace()
        self._share[0] = 0.0
        with suppress(OSError):  # `outcome` reports a death
            self._pipe.send((job, shard))

    def outcome(self, seconds: float) -> Outcome | None:
        """How the step ended, if it ends within this time."""
        try:
            outcome: Outcome | None = self._pipe.recv() if self._pipe.poll(seconds) else None
        except (EOFError, OSError):
            self._process.join()
            code = self._process.exitcode or 0
            how = (
                f"it was killed by {signal.Signals(-code).name}"
                if code < 0
                else f"it exited with code {code}"
            )
            raise RunnerDiedError(how) from None
        return outcome

    def growth(self) -> int:
        """The bytes of memory that the present step has taken."""
        return self._memory() - self._before_step

    def tidy(self) -> None:
        """Get ready for the next step."""
        self._before_step = self._memory()
        if self._before_step - self._born_with > KEPT_BYTES:
            self.replace()

    def replace(self) -> None:
        self.kill()
        self._fork()

    def kill(self) -> None:
        self._process.kill()
        self._process.join()
        self._pipe.close()

    def _fork(self) -> None:
        self._pipe, far_end = multiprocessing.Pipe()
        self._process = multiprocessing.get_context("fork").Process(
            target=self._live, args=(far_end, os.getpid())
        )
        self._process.start()
        far_end.close()
        self._born_with = self._before_step = self._memory()

    def _memory(self) -> int:
        """The process's resident bytes, without the pages of libraries."""
        try:
            memory = psutil.Process(self._process.pid).memory_info()
        except psutil.Error:
            return 0
        return int(memory.rss - getattr(memory, "shared", 0))

    def _live(self, pipe: Connection, worker: int) -> None:
        self._pipe.close()
        os.nice(NICENESS)
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, signal.SIG_IGN)  # the worker decides, and hands the step back
        threading.Thread(target=_die_with, args=(worker,), daemon=True).start()
        with suppress(EOFError, OSError):
            while True:
                job, shard = pipe.recv()
                pipe.send(_run_step(self._settings, job, shard, self._report))

    def _report(self, share: float) -> None:
        self._share[0] = float(share)


def _die_with(parent: int) -> None:
    while os.getppid() == parent:
        time.sleep(ORPHAN_SECONDS)
    os._exit(1)


def _run_step(settings: Settings, job: JobRecord, shard: int | None, report: Progress) -> Outcome:
    structlog.contextvars.bind_contextvars(job=job.id, kind=job.kind, shard=shard)
    try:
        files = Files(settings)
        request = KINDS[job.kind].requests.validate_json(job.request or files.read(job.ref, REQUEST))
        context = WorkerContext(files, job, shard, report)
        result = tasks.run(request, context, settings.threads)
        files.write(job.ref, RESULT, result.to_json())
    except StepOver as over:
        return over.outcome
    except Exception as error:
        return problem_for(error)
    return Succeeded(dataset=context.dataset)
