"""A client for a status service."""

from collections.abc import Callable, Iterable

import httpx

BASE_URL = "http://status.test"


def component_url(name: str) -> str:
    return str(httpx.URL(BASE_URL).join(f"/components/{name}"))


def embedded_client(app: Callable[..., Iterable[bytes]]) -> httpx.Client:
    """A client that calls a WSGI application in this process."""
    return httpx.Client(app=app, base_url=BASE_URL)


def is_up(client: httpx.Client, name: str) -> bool:
    return client.get(component_url(name)).status_code == httpx.codes.OK
