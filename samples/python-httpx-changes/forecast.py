import httpx

ENDPOINT = "https://weather.example/forecast?units=metric"


def highs(client: httpx.Client, city: str) -> list[float]:
    request = client.build_request("GET", ENDPOINT, params={"city": city})
    return [day["high"] for day in client.send(request).json()]
