"""What the routes work with."""

import asyncio
import shutil
from collections.abc import AsyncIterator, Callable, Coroutine
from contextlib import asynccontextmanager
from functools import partial
from pathlib import Path
from tempfile import mkdtemp
from typing import Any, TypeVar, TypeVarTuple

import anyio
import redis.asyncio
from fastapi import Request

from spinflow import limits
from spinflow.settings import Settings
from spinflow.store.catalog import connect
from spinflow.store.files import STALE_SECONDS, Files, clear_stale, scratch
from spinflow.store.janitor import Janitor
from spinflow.store.jobs import Jobs
from spinflow.store.problems import problem_for, refusal

from . import helper
from .bodies import Body, receive
from .changes import Changes

HELPERS = 4  # processes that parse or render at once; they start when first needed

Value = TypeVar("Value")
Arguments = TypeVarTuple("Arguments")

in_thread = anyio.to_thread.run_sync


class Service:
    """`jobs` and `files` block, so routes call them through `in_thread`."""

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.files = Files(settings)
        self.jobs = Jobs(connect(settings))
        self.changes = Changes(connect(settings, redis.asyncio.Redis))
        self.warm = False
        self._helpers = anyio.CapacityLimiter(HELPERS)
        self._scratch = scratch(settings)
        self._scratch.mkdir(parents=True, exist_ok=True)

    async def in_helper(self, work: Callable[[Settings, *Arguments], Value], *arguments: *Arguments) -> Value:
        """Run `work(settings, *arguments)` in a process of its own, where it cannot slow or crash the API."""
        try:
            return await anyio.to_process.run_sync(
                helper.call, work, self.settings, arguments, cancellable=True, limiter=self._helpers
            )
        except anyio.BrokenWorkerProcess:
            detail = (
                "The process that was reading this died, most likely for want of memory. Nothing was stored."
            )
            raise refusal(503, "helper_died", detail) from None

    @asynccontextmanager
    async def scratch(self) -> AsyncIterator[Path]:
        """A folder on disk for the length of one request."""
        folder = await in_thread(mkdtemp, None, None, str(self._scratch))
        try:
            yield Path(folder)
        finally:
            await in_thread(shutil.rmtree, folder, True)

    @asynccontextmanager
    async def body(self, request: Request, most_bytes: int) -> AsyncIterator[Body]:
        """The request's body, on disk. A form may hold a file, and so be as large as any upload."""
        async with self.scratch() as folder:
            body = Body(folder / "body", request.headers.get("content-type", ""))
            most_bytes = limits.MAX_UPLOAD_BYTES if body.is_form else most_bytes
            declared = request.headers.get("content-length", "")
            await receive(request.stream(), body.path, declared, most_bytes, self.settings)
            yield body

    def chores(self) -> list[Coroutine[Any, Any, None]]:
        """What runs in the background for as long as the API does."""
        janitor = Janitor(self.settings, self.jobs, self.files)
        return [
            self._warm_up(),
            self.changes.listen(),
            _repeat(janitor.recover, self.settings.lease_seconds / 8),
            _repeat(janitor.tidy, 1),
            _repeat(partial(clear_stale, self.settings), STALE_SECONDS),
        ]

    async def _warm_up(self) -> None:
        try:
            await self.in_helper(helper.warm)
        finally:
            self.warm = True


async def _repeat(chore: Callable[[], None], seconds: float) -> None:
    while True:
        try:
            await in_thread(chore)
        except Exception as error:
            problem_for(error)  # logs what was not to be expected
        await asyncio.sleep(seconds)


def service_of(request: Request) -> Service:
    service: Service = request.app.state.service
    return service
