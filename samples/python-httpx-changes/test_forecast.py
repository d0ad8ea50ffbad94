import httpx
from forecast import highs


def service(request):
    days = [{"high": 21.5}, {"high": 19.0}] if request.url.params["city"] == "Oslo" else []
    return httpx.Response(200, json=days)


def test_each_day_has_its_high():
    assert highs(httpx.Client(transport=httpx.MockTransport(service)), "Oslo") == [21.5, 19.0]


def test_unknown_city_has_no_days():
    assert highs(httpx.Client(transport=httpx.MockTransport(service)), "Atlantis") == []
