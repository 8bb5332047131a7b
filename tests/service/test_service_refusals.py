"""What the service refuses."""

import polars as pl
import pytest
from running import BEGIN, HOUR, at, contents, in_process, readings

import windahead
from windahead.errors import typed_as_flags
from windahead.products import scenarios
from windahead.service.web.feeds import MOST_BYTES

GOOD = readings(BEGIN, 1)
TOKEN = "a-long-enough-secret"
RUN = {"time": at(BEGIN + HOUR).isoformat(), "farm": "sim-1", "wind_speed_100m": 5}
OUTAGE = {"farm": "sim-1", "start": at(BEGIN).isoformat(), "available_mw": 1}


def test_bad_requests_name_the_cause_and_store_nothing(client, served):
    before, row = contents(served), readings(BEGIN, 2, farms=["sim-2"])[0]
    cases = [
        ("measurements", row | {"farm": "sim-9"}, "row 2, column farm: 'sim-9' is not in the farms table"),
        ("measurements", row | {"power_mw": "much"}, "row 2, column power_mw: 'much' is not a number"),
        ("measurements", row | {"power_mw": [1]}, "is not a number"),
        ("measurements", row | {"power_mw": 20_000}, "'20000' is impossible for a farm of"),
        ("measurements", row | {"power_mw": "inf"}, "'inf' is not a number"),
        ("measurements", row | {"wind_speed": -9999}, "column wind_speed: '-9999' is impossible"),
        ("measurements", row | {"available_mw": -1}, "is not between zero and the capacity"),
        ("measurements", row | {"limit_mw": 40_000}, "Give it in MW, not kW"),
        ("measurements", row | {"time": "soon"}, "'soon' is not a time"),
        ("measurements", row | {"time": "2026-02-25 19:20"}, "is off the fleet's 1h grid"),
        ("measurements", row | {"time": "2026-02-25 21:00"}, "is still in the future"),
        ("measurements", row | {"time": "2016-02-25 20:00"}, "is over a year old"),
        ("measurements", row | {"received_at": "2062-01-01"}, "is still in the future"),
        ("measurements", row | {"farm": "sim-1"}, "'2' differs from '1'"),
        ("measurements", 7, "not a list of rows"),
        ("weather", RUN, "has no column issued_at"),
        ("weather", RUN | {"issued_at": "2026-02-26"}, "is still in the future"),
        ("outages", OUTAGE | {"end": "2026-01-01"}, "is not after the start"),
        ("outages", {"farm": "sim-1"}, "has no column start"),
        ("outages", {"farm": "sim-1", "start": OUTAGE["start"]}, "has no column available_mw or limit_mw"),
        ("outages", OUTAGE | {"limit_mw": 40_000}, "column limit_mw: '40000' is not between zero and the capacity"),
    ]
    for route, bad, cause in cases:
        reply = client.post(route, json=[*GOOD, bad] if route == "measurements" else bad)
        assert (reply.status_code, cause in reply.json()["detail"]) == (422, True), reply.text
    for body, kind, status in (
        (b"", "text/csv", 422),
        (b"\xff\xfe\x00", "text/csv", 422),
        (b'[{"time": ', "application/json", 422),
        (b"[" * 100_000, "application/json", 422),
        (b'[{"time": 1}]', "text/plain", 422),
        (b"--", "multipart/form-data", 415),
        (bytes(MOST_BYTES + 1), "text/csv", 413),
        (iter([bytes(MOST_BYTES), b"1"]), "text/csv", 413),
    ):
        assert client.post("measurements", content=body, headers={"content-type": kind}).status_code == status
    assert contents(served) == before


def test_limits_can_be_posted(client, served):
    order = {"farm": "sim-1", "start": at(BEGIN).isoformat(), "limit_mw": 2}
    for route, rows in (("outages", [order]), ("measurements", [GOOD[0] | {"limit_mw": 2}])):
        assert client.post(route, json=rows).json()["stored"] == 1
        assert pl.read_parquet(served / route / "received")["limit_mw"].to_list() == [2]


def test_a_request_without_values_is_no_error(client):
    for route, body in (
        ("measurements", "time,farm,power_mw\n"),
        ("measurements", "time,farm,power_mw\n2026-02-25 20:00,sim-1,NA\n"),
        ("weather", "time,farm,issued_at,wind_speed\n2026-02-25 20:00,sim-1,2026-02-25,null\n"),
        ("outages", "farm,start,available_mw\n"),
    ):
        assert client.post(route, content=body).json() == {"stored": 0, "unchanged": 0, "issued": []}


def test_bad_queries(client):
    for query, status, cause in (
        ("forecast?model=nett", 404, "Did you mean 'net'"),
        ("forecast?unit=x", 404, "no unit 'x'"),
        ("forecast?at=2026-01-01", 404, "No forecast was issued"),
        ("forecast?at=../..", 422, "not a time"),
        ("forecast?format=xml", 422, "format: 'xml' is not valid"),
        ("ramps?within=1m", 422, "shorter than the fleet's step"),
        ("scenarios?count=99999", 422, "count"),
    ):
        reply = client.get(query)
        assert (reply.status_code, cause in reply.json()["detail"]) == (status, True), reply.text


def test_a_refusal_names_the_query_parameter_even_under_the_command(client, monkeypatch):
    monkeypatch.setattr(scenarios, "MOST_VALUES", 100)  # which allows 100 // (6 leads * 3 farms) = 5 scenarios
    with typed_as_flags({}):
        for query, start in (
            ("ramps?within=1m", "within: '1m' is shorter"),
            ("ramps?within=soon", "within: 'soon'"),
            ("ramps?size=2", "size: '2' is not valid"),
            ("forecast?at=soon", "at: 'soon'"),
            ("scenarios?count=6", "count: 6 is out of range"),
        ):
            assert client.get(query).json()["detail"].startswith(start)


def test_other_sites_cannot_post_or_borrow_the_address(client, served):
    before = contents(served)
    for headers in (
        {"origin": "https://elsewhere.example"},
        {"origin": "null"},
        {"origin": "http://localhost:9"},
        {"sec-fetch-site": "same-site"},
        {"host": "elsewhere.example", "origin": "http://elsewhere.example"},
    ):
        assert client.post("measurements", json=GOOD, headers=headers).status_code == 403
    assert client.get("forecast", headers={"host": "elsewhere.example"}).status_code == 403
    assert contents(served) == before
    assert client.post("measurements", json=GOOD, headers={"origin": "http://localhost"}).status_code == 200


def test_a_token_guards_all_but_the_bare_health(served, served_models, set_time):
    with in_process(served, served_models[1], token=TOKEN) as client:
        for path, methods in client.app.openapi()["paths"].items():
            for method in methods if path != "/health" else ():
                assert client.request(method, path, headers={"authorization": "Bearer wrong"}).status_code == 401
        assert client.get("/").status_code == 401
        assert client.get("health").json() == {"status": "ok"}
        assert client.get("forecast", headers={"authorization": f"Bearer {TOKEN}", "host": "mill"}).status_code == 200
        assert "/scenarios" in client.get("docs", auth=("anyone", TOKEN)).text
        assert client.post("outages", auth=("", TOKEN), headers={"sec-fetch-site": "cross-site"}).status_code == 403


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"host": "0.0.0.0"}, "set a secret token"),
        ({"host": ""}, "set a secret token"),
        ({"token": "short"}, "at least 16"),
        ({"retrain": "1m"}, "^retrain: '1m' is too often"),
        ({"start": "2026-01-01"}, "start, end and out are for a replay. Add replay=True"),
        ({"replay": True, "once": True, "start": "2030-01-01"}, "nothing to replay"),
    ],
)
def test_bad_options(served, served_models, options, cause, monkeypatch):
    monkeypatch.delenv("WINDAHEAD_TOKEN", raising=False)
    with pytest.raises(windahead.InputError, match=cause):
        windahead.serve(served, served_models, **options)
