import base64
import json
from urllib.parse import parse_qs

import pytest

from tests.net.passages import HOLDER, KEY, VALUE

BEARER = ("-H", f"Authorization: Bearer {HOLDER}")
both_schemes = pytest.mark.parametrize("scheme", ["http", "https"])


@pytest.fixture
async def job(world):
    return await world.job("api.test", "other.test", secrets=(KEY,))


@pytest.mark.parametrize("scheme, flag", [("http", "-i"), ("http", "-ip"), ("https", "-i")])
async def test_the_server_gets_the_secret_and_the_job_never_does(world, job, scheme, flag):
    url = await world.site(scheme)
    body = json.dumps({"key": HOLDER})
    kind = ("-H", "Content-Type: application/json")
    said = await job.curl(flag, *BEARER, *kind, "-d", body, f"{url}/bot{HOLDER}/x?key={HOLDER}")
    [seen] = world.seen
    assert seen.headers["Authorization"] == f"Bearer {VALUE}"
    assert seen.target.startswith("/botsk-real/%22va+lue%26=1/x?")
    assert seen.query["key"] == json.loads(seen.body)["key"] == VALUE
    assert "Proxy-Authorization" not in seen.headers
    assert "sk-real" not in said
    assert said.count(HOLDER) == 5
    assert said.endswith(body)
    assert (job.passage.withheld, job.passage.unswapped) == ([], [])


@both_schemes
async def test_basic_credentials_and_forms(world, job, scheme):
    said = await job.curl("-u", f"me:{HOLDER}", "-d", f"a=1&key={HOLDER}", await world.site(scheme))
    [seen] = world.seen
    token = base64.b64encode(f"me:{VALUE}".encode()).decode()
    assert seen.headers["Authorization"] == f"Basic {token}"
    assert parse_qs(seen.body.decode()) == {"a": ["1"], "key": [VALUE]}
    assert token not in said
    assert base64.b64encode(f"me:{HOLDER}".encode()).decode() in said


@both_schemes
async def test_a_placeholder_sent_to_another_host_stays_one(world, job, scheme):
    url = await world.site(scheme, "other.test")
    await job.curl(*BEARER, "-d", HOLDER, f"{url}/?key={HOLDER}")
    [seen] = world.seen
    assert seen.headers["Authorization"] == f"Bearer {HOLDER}"
    assert seen.query["key"] == seen.body.decode() == HOLDER
    host = url.partition("//")[2]
    assert job.passage.unswapped == [host]
    assert job.passage.withheld == ([("API_KEY", host)] if scheme == "http" else [])
