"""The last commit, installed away from the checkout. `make installed` runs these."""

import os
import re
import subprocess
import sys
from pathlib import Path
from urllib.parse import urljoin

import aiohttp
import pytest

CHECKOUT = Path(__file__).parents[2]
PYTHON = os.environ.get("PYTHON", sys.executable)

pytestmark = [pytest.mark.slow, pytest.mark.timeout(900)]


def run(*command):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.mark.parametrize("extra", ["", "[local]"])
@pytest.mark.parametrize("origin", ["wheel", "git"])
async def test_it_finds_its_own_files(site, model, tmp_path, origin, extra):
    folder, source = tmp_path / "venv/bin", f"git+file://localhost{CHECKOUT}"
    run(PYTHON, "-m", "venv", folder.parent)
    if origin == "wheel":
        run(folder / "pip", "wheel", "--no-deps", "--wheel-dir", tmp_path, source)
        source = next(tmp_path.glob("*.whl")).as_uri()
    run(folder / "pip", "install", f"aidaemon{extra} @ {source}")
    assert ("xllamacpp" in run(folder / "pip", "freeze")) == bool(extra)
    site.program, site.forks = [folder / "aidaemon"], False

    assert (await site.cli("ask", "please review this PR")).out == "ok\n"
    assert model.requests[-1].active == ["Code Review"]
    unit = await site.cli("service", "install", "--print")
    assert f'ExecStart=:"{folder}/python' in unit.out

    await site.spawn()
    link = (await site.cli("console")).out.strip()
    async with aiohttp.ClientSession(raise_for_status=True) as http:
        page = await (await http.get(link)).text()
        files = re.findall(r'(?:src|href)="([^"]*static/[^"]+)"', page)
        assert len(files) > 1
        for file in files:
            assert await (await http.get(urljoin(link, file))).read()
