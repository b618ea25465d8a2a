"""The address that a server listens on."""

from __future__ import annotations

import errno
import socket
from typing import Any, NamedTuple

from oarlock.errors import Error

_BACKLOG = 2048


class Address(NamedTuple):
    """A host and a port, as the system names them."""

    family: socket.AddressFamily
    place: tuple[Any, ...]  # the numeric host, the port, and for IPv6 two more

    @classmethod
    def of(cls, host: str, port: int) -> Address:
        try:
            found = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)
        except (OSError, UnicodeError):
            raise Error(f"--host is {host!r}, which is no address. Try 127.0.0.1.") from None
        family, _, _, _, place = min(found, key=lambda each: each[0] != socket.AF_INET)
        return cls(family, place)

    @property
    def host(self) -> str:
        return str(self.place[0])

    def listen(self) -> socket.socket:
        try:
            listener = socket.create_server(self.place, family=self.family, backlog=_BACKLOG)
        except OSError as error:
            where = f"port {self.place[1]} of {self.host}"
            if error.errno == errno.EADDRINUSE:
                raise Error(
                    f"{where} is in use. Stop what listens there, or give another --port."
                ) from None
            cause = str(error.strerror).partition(" (while")[0]
            raise Error(f"cannot listen on {where}: {cause}. Change --host or --port.") from None
        # Connections inherit this. Without it, each answer waits 40 ms for an acknowledgement.
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        return listener


def url_of(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"
