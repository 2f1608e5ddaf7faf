"""Every setting of the service. Each is read from the variable `SPINFLOW_<NAME>`."""

from importlib.util import find_spec
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import Field, SecretStr, ValidationError, field_validator, model_validator
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict

from spinflow.errors import InputError

PREFIX = "SPINFLOW_"
NICENESS = 5  # of processes that compute, so that the API and the workers stay prompt on a busy machine
SHORTEST_KEY = 16  # characters; anything shorter could be guessed


class Settings(BaseSettings):
    """The settings of the API, the workers and the supervisor."""

    model_config = SettingsConfigDict(env_prefix=PREFIX, env_ignore_empty=True, hide_input_in_errors=True)

    host: str = Field("127.0.0.1", min_length=1)
    """The address to listen on. Any but loopback makes keys required."""
    port: int = Field(8000, ge=0, le=65535)
    """The port to listen on; 0 picks a free one."""
    data_dir: Path = Path(".spinflow")
    """Holds uploads in transit, the private Redis and, unless `storage_url` is set, datasets and results."""
    workers: int = Field(2, ge=0)
    """Workers that `serve` starts. With two, one long fit does not hold up every other job."""
    threads: int | None = Field(None, ge=1)
    """Threads for each job; by default every CPU that the process may use."""

    redis_url: SecretStr | None = None
    """A Redis to use in place of the private one."""
    storage_url: str | None = Field(None, pattern=r"^s3://.+")
    """`s3://bucket/prefix`, to keep datasets and results in a bucket."""
    s3_endpoint_url: str | None = None
    s3_access_key: SecretStr | None = None
    s3_secret_key: SecretStr | None = None
    s3_region: str = "us-east-1"

    api_keys: Annotated[list[SecretStr], NoDecode] = []
    """Bearer keys, separated by commas. Keys written `name:key` share their data with others of that name."""

    max_queued_jobs: int = Field(1000, ge=1)
    """With this many jobs waiting, a submission is answered 429."""
    job_seconds: float = Field(86_400, gt=0)
    """The running time that a job may take, summed over its shards."""
    job_memory_mb: int | None = Field(None, ge=1)
    """The memory that a job may take on one worker; by default 80% of the machine's or the container's."""
    job_attempts: int = Field(4, ge=1)
    """A job fails when its process has died this many times at one step, or its worker thrice that."""
    lease_seconds: float = Field(10, ge=1)
    """A worker that is silent for this long is taken for dead, and its work goes to another."""
    retention_days: float | None = Field(None, gt=0)
    """Datasets and ended jobs are deleted at this age; by default never."""
    reserve_mb: int = Field(64, ge=0)
    """Disk space that files leave free, so that Redis can still record why a job failed."""

    @field_validator("api_keys", mode="before")
    @classmethod
    def _split_keys(cls, keys: Any) -> Any:
        return [key.strip() for key in keys.split(",")] if isinstance(keys, str) else keys

    @model_validator(mode="after")
    def _check(self) -> Self:
        if any(len(key) < SHORTEST_KEY for _, key in self.named_keys()):
            raise ValueError(f"each key in {PREFIX}API_KEYS needs at least {SHORTEST_KEY} characters")
        if self.storage_url and not (self.s3_endpoint_url and self.s3_access_key and self.s3_secret_key):
            raise ValueError(f"a bucket needs {PREFIX}S3_ENDPOINT_URL, S3_ACCESS_KEY and S3_SECRET_KEY")
        if self.storage_url and not find_spec("s3fs"):
            raise ValueError("a bucket needs the package s3fs, which the extra `s3` installs")
        self.data_dir = self.data_dir.expanduser().resolve()
        return self

    @classmethod
    def load(cls, **options: Any) -> Self:
        """Read the environment, with each option that is not None taking the place of its variable."""
        try:
            return cls(**{name: value for name, value in options.items() if value is not None})
        except ValidationError as invalid:
            error = invalid.errors()[0]
            where = "".join(f"{PREFIX}{str(name).upper()}: " for name in error["loc"][:1])
            raise InputError(where + error["msg"].removeprefix("Value error, ")) from None

    def named_keys(self) -> list[tuple[str, str]]:
        """Each of `api_keys` as its name, which may be empty, and the key itself."""
        entries = (entry.get_secret_value().rpartition(":") for entry in self.api_keys)
        return [(name, key) for name, _, key in entries]

    def environment(self) -> dict[str, str]:
        """The variables that give another process these settings."""

        def text(value: Any) -> str:
            if isinstance(value, list):
                return ",".join(map(text, value))
            return value.get_secret_value() if isinstance(value, SecretStr) else str(value)

        return {PREFIX + name.upper(): "" if value is None else text(value) for name, value in self}
