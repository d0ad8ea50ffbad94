import httpx
from status_client import component_url, embedded_client, is_up


def service(environ, start_response):
    start_response("200 OK" if environ["PATH_INFO"].endswith("/api") else "503 Service Unavailable", [])
    return [b""]


def test_component_url():
    assert component_url("api") == "http://status.test/components/api"


def test_a_component_is_down_on_an_error():
    client = httpx.Client(transport=httpx.MockTransport(lambda _: httpx.Response(500)))
    assert not is_up(client, "api")


def test_embedded_service():
    client = embedded_client(service)
    assert is_up(client, "api")
    assert not is_up(client, "mail")
