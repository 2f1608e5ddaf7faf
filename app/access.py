"""Keys, and the checks that stand in for them on loopback."""

from typing import Annotated, Any

from fastapi import Depends
from fastapi.security import HTTPBearer
from starlette.datastructures import Headers
from starlette.requests import HTTPConnection

from spinflow.settings import Settings
from spinflow.store import keys
from spinflow.store.problems import refusal


class Access:
    """Keys are compared by their digests, so timing tells nothing about them."""

    def __init__(self, settings: Settings) -> None:
        self._owners = {keys.digest(key): owner for key, owner in keys.owners(settings).items()}

    def owner(self, key: str | None) -> str:
        if not self._owners:
            return keys.LOCAL_OWNER
        if key and (owner := self._owners.get(keys.digest(key))):
            return owner
        raise refusal(401, "unauthorized", "Send a valid key in the header `Authorization: Bearer <key>`.")

    def check_site(self, headers: Headers) -> None:
        """Without keys, refuse what a browser sends for another site, even one whose name points here."""
        if self._owners:
            return
        host = headers.get("host", "")
        name, _, port = host.rpartition(":")
        if not keys.is_loopback((name if port.isdigit() else host).strip("[]")):
            detail = "Without keys, the Host must be localhost or a loopback address. Set SPINFLOW_API_KEYS."
            raise refusal(403, "foreign_host", detail)
        if headers.get("origin", f"http://{host}") != f"http://{host}":
            raise refusal(403, "foreign_origin", "Pages of other sites may not call this service.")


class _Bearer(HTTPBearer):
    async def __call__(self, request: HTTPConnection) -> Any:
        access: Access = request.app.state.access
        sent = await super().__call__(request)
        return access.owner(sent.credentials if sent else None)


_bearer = _Bearer(
    scheme_name="key", auto_error=False, description="On loopback, only if keys are configured."
)
Owner = Annotated[str, Depends(_bearer)]
