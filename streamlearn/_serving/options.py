"""Where the server listens, and the token that it requires."""

import os
from contextlib import suppress
from ipaddress import ip_address

from streamlearn._errors import SettingsError
from streamlearn._settings import Settings, setting
from streamlearn._startup import frozen_dataclass

TOKEN = "STREAMLEARN_TOKEN"


@frozen_dataclass
class ServerOptions(Settings):
    SECTION = "Server"

    host: str = setting("127.0.0.1", f"Listen here. Beyond loopback, set {TOKEN}.", "ADDRESS")
    port: int = setting(8000, "0 takes any that is free.", "N", least=0, most=65_535)
    read_only: bool = setting(False, "Only predict, from a checkpoint that another process writes.")

    def token(self) -> bytes | None:
        token = os.environ.get(TOKEN, "").strip()
        if not token and not is_loopback(self.host):
            raise SettingsError(
                f"--host {self.host!r} is open to other machines, so it needs a secret in the "
                f"environment variable {TOKEN}, which clients then send as a bearer token"
            )
        return os.fsencode(token) or None


def is_loopback(host: str) -> bool:
    """No name is looked up, as its owner could point it anywhere."""
    with suppress(ValueError):
        return ip_address(host).is_loopback
    return host.lower() == "localhost"
