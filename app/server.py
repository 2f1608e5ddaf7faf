"""Putting the application together, and serving it."""

import asyncio
import gc
import socket
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from importlib.metadata import version

import uvicorn
from fastapi import FastAPI, Request, Response
from fastapi_offline import FastAPIOffline
from starlette.routing import Route

from spinflow import logs
from spinflow.settings import Settings

from . import datasets, errors, health, jobs, openapi, page, submissions
from .access import Access
from .answers import JSON
from .gate import Gate
from .service import Service

GRACE_SECONDS = 5  # for requests under way, after SIGTERM
IDLE_SECONDS = 75  # before an idle connection is closed; longer than clients and proxies keep theirs


def create_app(settings: Settings) -> FastAPI:
    service = Service(settings)

    @asynccontextmanager
    async def lifespan(_app: FastAPI) -> AsyncIterator[None]:
        chores = [asyncio.create_task(chore) for chore in service.chores()]
        yield
        for chore in chores:
            chore.cancel()

    app: FastAPI = FastAPIOffline(
        title="spinflow",
        summary="Sparse structure from data: Ising networks and heat flow regression.",
        version=version("spinflow"),
        redoc_url=None,
        static_url="/docs/assets",
        swagger_ui_parameters={"validatorUrl": None},
        separate_input_output_schemas=False,
        generate_unique_id_function=lambda route: route.name,
        exception_handlers=errors.HANDLERS,
        lifespan=lifespan,
    )
    app.state.service, app.state.access = service, Access(settings)
    for module in (jobs, submissions, datasets, health, page):
        app.include_router(module.router)
    app.add_middleware(Gate, access=app.state.access)
    app.router.routes.insert(0, _openapi_route(service))  # before FastAPI's own
    return app


def _openapi_route(service: Service) -> Route:
    """The document takes a second to make, so a helper makes it, once."""
    made, making = b"", asyncio.Lock()

    async def respond(_request: Request) -> Response:
        nonlocal made
        async with making:
            made = made or await service.in_helper(_openapi_document)
        return Response(made, media_type=JSON)

    return Route("/openapi.json", respond, include_in_schema=False)


def _openapi_document(settings: Settings) -> bytes:
    return openapi.document(create_app(settings))


class _Server(uvicorn.Server):
    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        """Answer those who are waiting for a job, so that they learn its id."""
        self.config.app.state.service.changes.close()  # type: ignore[union-attr]
        await super().shutdown(sockets)


def run(descriptor: int) -> None:
    logs.configure("api")
    config = uvicorn.Config(
        create_app(Settings.load()),
        log_config=None,
        access_log=False,
        server_header=False,
        ws="none",
        timeout_keep_alive=IDLE_SECONDS,
        timeout_graceful_shutdown=GRACE_SECONDS,
    )
    listener = socket.socket(fileno=descriptor)
    listener.set_inheritable(False)
    gc.freeze()  # full collections would pause every request under way
    _Server(config).run([listener])
