"""`spinflow serve`: the API, the workers and a private Redis, as one supervised tree of processes."""

import fcntl
import multiprocessing
import os
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Callable
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field
from functools import partial
from multiprocessing.process import BaseProcess
from pathlib import Path
from typing import IO, Any

import structlog

from spinflow import logs
from spinflow.errors import SpinflowError
from spinflow.settings import Settings
from spinflow.store import keys, private_redis

LOOK_SECONDS = 0.1  # between looks at the children
RESTART_SECONDS = 1  # at the least, between two starts of one child
STOP_SECONDS = 8  # that children get to stop, before they are killed
LOCK_SECONDS = 5  # that a killed tree gets to let go of the data directory

log = structlog.get_logger()


class _Forked:
    """A forked process with the methods of `Popen`."""

    def __init__(self, target: Callable[[], None]) -> None:
        self._process: BaseProcess = multiprocessing.get_context("fork").Process(target=target)
        self._process.start()
        self.pid, self.terminate, self.kill = self._process.pid, self._process.terminate, self._process.kill

    def poll(self) -> int | None:
        return self._process.exitcode


@dataclass
class _Child:
    """A process that is started again whenever it ends."""

    name: str
    start: Callable[[], "subprocess.Popen[bytes] | _Forked"]
    process: "subprocess.Popen[bytes] | _Forked | None" = field(default=None, init=False)
    started_at: float = field(default=float("-inf"), init=False)

    @property
    def alive(self) -> bool:
        return self.process is not None and self.process.poll() is None

    def keep_alive(self) -> None:
        if self.alive or time.monotonic() - self.started_at < RESTART_SECONDS:
            return
        if self.process:
            log.warning("child ended", child=self.name, code=self.process.poll())
        self.process, self.started_at = self.start(), time.monotonic()
        log.info("child started", child=self.name, pid=self.process.pid)


class _Group:
    """The children's process group. Its leader kills them all when the supervisor is gone, however it went.

    Being apart from the terminal's group also keeps Ctrl-C from them, so they can be stopped in order.
    """

    def __init__(self) -> None:
        script = "trap '' INT TERM HUP; read line; kill -9 0"
        self._leader = subprocess.Popen(["/bin/sh", "-c", script], stdin=subprocess.PIPE, process_group=0)

    def run(self, command: list[str], **options: Any) -> "subprocess.Popen[bytes]":
        return subprocess.Popen(command, stdin=subprocess.DEVNULL, process_group=self._leader.pid, **options)

    def fork(self, target: Callable[[], None]) -> _Forked:
        def join_and_run() -> None:
            assert self._leader.stdin
            os.setpgid(0, self._leader.pid)
            self._leader.stdin.close()
            _on_stop_signals(signal.SIG_DFL)
            target()

        return _Forked(join_and_run)

    def close(self) -> None:
        with suppress(ProcessLookupError):
            os.killpg(self._leader.pid, signal.SIGKILL)
        self._leader.communicate()


def serve(settings: Settings, on_listening: Callable[[str], None] | None = None) -> None:
    """Run until SIGINT, SIGTERM or SIGHUP; then workers hand their jobs back, and Redis stops last.

    `on_listening` is given the service's address. It must not block, because nothing has started yet.
    """
    logs.configure("supervisor")
    stopping = False

    def interrupt(*_: object) -> None:
        nonlocal stopping
        stopping = True  # the compiler may swallow the exception
        raise KeyboardInterrupt

    _on_stop_signals(interrupt)
    with suppress(KeyboardInterrupt), ExitStack() as stack:
        _make_folder(settings.data_dir)
        group = _Group()
        stack.callback(group.close)
        stores = [] if settings.redis_url else [_redis(settings.data_dir, group, stack)]
        listener = stack.enter_context(_listen(settings.host, settings.port))
        url = _announce(settings, listener)
        if on_listening:
            on_listening(url)
        command = [sys.executable, "-P", "-m", "spinflow.app", str(listener.fileno())]
        environment = os.environ | settings.environment()
        children = [_Child("api", partial(group.run, command, env=environment, pass_fds=[listener.fileno()]))]
        stack.callback(_stop, stores)
        stack.callback(_stop, children)
        stack.callback(_on_stop_signals, signal.SIG_IGN)
        for child in stores + children:
            child.keep_alive()
        children += _workers(settings, group)
        while not stopping:
            for child in stores + children:
                child.keep_alive()
            time.sleep(LOOK_SECONDS)


def _on_stop_signals(handler: Any) -> None:
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        if number != signal.SIGHUP or signal.getsignal(number) != signal.SIG_IGN:  # respect nohup
            signal.signal(number, handler)


def _make_folder(folder: Path) -> None:
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    except OSError as error:
        raise SpinflowError(f"Cannot use {folder} for data: {error.strerror}.") from None


def _redis(data_dir: Path, group: _Group, stack: ExitStack) -> _Child:
    command, folder = private_redis.command(data_dir), data_dir / "redis"
    _make_folder(folder)
    lock = stack.enter_context((folder / "lock").open("a"))
    if not _acquire(lock):
        raise SpinflowError(
            f"Another `spinflow serve` is using {data_dir}. Stop it, or choose another --data-dir."
        )
    # Redis shares the lock, so that two of them can never write one file.
    return _Child("redis", partial(group.run, command, cwd=folder, pass_fds=[lock.fileno()]))


def _acquire(lock: IO[str]) -> bool:
    for _ in range(int(LOCK_SECONDS / LOOK_SECONDS)):
        with suppress(BlockingIOError):
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            return True
        time.sleep(LOOK_SECONDS)
    return False


def _listen(host: str, port: int) -> socket.socket:
    """The supervisor holds the socket, so callers wait through a restart of the API rather than fail."""
    try:
        return socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        raise SpinflowError(f"Cannot listen on {host}, port {port}: {error.strerror}.") from None


def _announce(settings: Settings, listener: socket.socket) -> str:
    """Print the address, and a new key, on standard output, apart from the log."""
    host = f"[{settings.host}]" if ":" in settings.host else settings.host
    url = f"http://{host}:{listener.getsockname()[1]}"
    print(f"spinflow is listening on {url}")
    if key := keys.generate_key(settings):
        print(f"Send this header with each call: Authorization: Bearer {key}")
    if path := keys.key_file(settings):
        print(f"The key is kept in {path}")
    sys.stdout.flush()
    return url


def _workers(settings: Settings, group: _Group) -> list[_Child]:
    """Load the kernels here, once. Workers are forks that share them, and start again in an instant."""
    if not settings.workers:
        return []
    log.info("loading the solvers")
    from spinflow.worker.main import warm, work  # type: ignore[import-not-found]

    warm()
    return [_Child("worker", partial(group.fork, partial(work, settings))) for _ in range(settings.workers)]


def _stop(children: list[_Child]) -> None:
    for child in children:
        if child.process:
            child.process.terminate()
    deadline = time.monotonic() + STOP_SECONDS
    while any(child.alive for child in children) and time.monotonic() < deadline:
        time.sleep(LOOK_SECONDS / 5)
    for child in children:
        if child.process:
            child.process.kill()
