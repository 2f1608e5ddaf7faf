"""Which datasets and jobs exist, which are in use, and whose files are due for deletion."""

import time
from collections.abc import Iterable
from datetime import datetime
from typing import Any, cast

from redis import Redis
from redis.client import Pipeline

from spinflow.errors import SpinflowError
from spinflow.settings import Settings
from spinflow.store.files import Files
from spinflow.store.private_redis import socket_url
from spinflow.store.records import DatasetRecord
from spinflow.store.refs import Collection, Ref, redis_key

REDIS_SECONDS = 5  # without an answer, after which Redis counts as away
MOST_CONNECTIONS = 4096  # of one process; each request under way may hold one
TRASH_SECONDS = 2  # before a folder is deleted for the last time: a stopped step may write until it notices
UNCLAIMED_SECONDS = 6 * 3600  # after which new files that got no record are those of a dead process

_TRASH = redis_key("trash")  # folders, by when they are due
_AGES = redis_key("ages")  # datasets by when they were made, and jobs by when they ended


def connect(settings: Settings, client: Any = Redis) -> Any:
    """A client of the configured Redis or, without one, of the private Redis of the data directory."""
    url = settings.redis_url.get_secret_value() if settings.redis_url else socket_url(settings.data_dir)
    try:
        return client.from_url(
            url, socket_timeout=REDIS_SECONDS, max_connections=MOST_CONNECTIONS, protocol=2
        )
    except ValueError:
        raise SpinflowError("SPINFLOW_REDIS_URL is not a redis://, rediss:// or unix:// address.") from None


def _index(owner: str, collection: Collection) -> str:
    return redis_key(f"{owner}/{collection}")


def _users(folder: object) -> str:
    return redis_key(f"users:{folder}")


class Catalog:
    """Methods that take a pipeline add to the caller's transaction."""

    def __init__(self, redis: Redis) -> None:
        self._redis = redis

    def expect(self, refs: Iterable[Ref]) -> None:
        """Call this before writing new things' files. They go with the trash unless `add` follows."""
        if due := {str(ref): time.time() + UNCLAIMED_SECONDS for ref in refs}:
            self._redis.zadd(_TRASH, due)

    def add(self, pipe: Pipeline, ref: Ref, created_at: datetime) -> None:
        pipe.zrem(_TRASH, str(ref))
        pipe.zadd(_index(ref.owner, ref.collection), {ref.key: created_at.timestamp()})

    def start_ageing(self, pipe: Pipeline, ref: Ref, since: datetime) -> None:
        pipe.zadd(_AGES, {str(ref): since.timestamp()})

    def add_dataset(self, pipe: Pipeline, owner: str, dataset: DatasetRecord) -> None:
        ref = Ref(owner, "datasets", dataset.id)
        pipe.set(ref.key, dataset.model_dump_json())
        self.add(pipe, ref, dataset.created_at)
        self.start_ageing(pipe, ref, dataset.created_at)

    def register(self, owner: str, dataset: DatasetRecord) -> None:
        with self._redis.pipeline() as pipe:
            self.add_dataset(pipe, owner, dataset)
            pipe.execute()

    def get(self, ref: Ref) -> bytes:
        if (record := self._redis.get(ref.key)) is None:
            raise ref.missing()
        return cast(bytes, record)

    def page(self, owner: str, collection: Collection, limit: int, offset: int) -> tuple[list[bytes], int]:
        """Some of an owner's records, newest first, and the number of them all."""
        index = _index(owner, collection)
        keys = cast(list[bytes], self._redis.zrevrange(index, offset, offset + limit - 1))
        records = cast(list[bytes | None], self._redis.mget(keys)) if keys else []
        return [record for record in records if record], self._redis.zcard(index)

    def older_than(self, seconds: float, most: int) -> list[Ref]:
        names = self._redis.zrangebyscore(_AGES, 0, time.time() - seconds, start=0, num=most)
        return [Ref.parse(name) for name in cast(list[bytes], names)]

    def hold(self, pipe: Pipeline, used: str, job: Ref) -> None:
        """Keep the files of `used` for a job, even if it is deleted."""
        pipe.sadd(_users(used), job.id)

    def release(self, pipe: Pipeline, used: str, job: Ref) -> None:
        pipe.srem(_users(used), job.id)

    def throw_away(self, pipe: Pipeline, folder: object) -> None:
        pipe.zadd(_TRASH, {str(folder): time.time() + TRASH_SECONDS})

    def delete(self, ref: Ref, files: Files | None, *keys: str) -> None:
        """Forget a dataset or an ended job. Its files go now if they can, or else with the trash."""
        with self._redis.pipeline() as pipe:
            pipe.exists(_users(ref))
            pipe.delete(ref.key, *keys)
            pipe.zrem(_index(ref.owner, ref.collection), ref.key)
            pipe.zrem(_AGES, str(ref))
            self.throw_away(pipe, ref)
            in_use, *_ = pipe.execute()
        if files and not in_use:
            files.remove(ref)

    def empty_trash(self, files: Files) -> None:
        for name in cast(list[bytes], self._redis.zrangebyscore(_TRASH, 0, time.time())):
            if not self._redis.exists(_users(folder := name.decode())):
                files.remove(folder)
                self._redis.zrem(_TRASH, folder)
