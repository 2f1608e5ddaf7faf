"""Who may call the service, and whose data each caller sees."""

import hashlib
import ipaddress
import secrets
from pathlib import Path

from spinflow.settings import Settings

# Of callers without a key and with the generated one, so that data outlive a change of address.
LOCAL_OWNER = "local"


def digest(secret: str) -> str:
    return hashlib.sha256(secret.encode()).hexdigest()


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"


def key_file(settings: Settings) -> Path | None:
    """Where the generated key is kept, if these settings call for one."""
    return None if settings.api_keys or is_loopback(settings.host) else settings.data_dir / "api-key"


def generate_key(settings: Settings) -> str | None:
    """Make and return a key, if one is needed and none was made before."""
    path = key_file(settings)
    if path is None or (path.exists() and path.read_text().strip()):
        return None
    key = secrets.token_urlsafe(32)
    path.touch(mode=0o600)
    path.write_text(f"{key}\n")
    return key


def owners(settings: Settings) -> dict[str, str]:
    """The owner for each key. Empty when no key is needed."""
    if path := key_file(settings):
        return {path.read_text().strip(): LOCAL_OWNER}
    return {key: digest(f"{name}:" if name else key)[:32] for name, key in settings.named_keys()}
