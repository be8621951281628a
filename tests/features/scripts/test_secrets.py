import gzip
import os
import pty
import shutil
import stat

import pytest

from aidaemon.core.errors import AidaemonError, Forbidden, StorageError
from aidaemon.core.people import OWNER, Actor
from aidaemon.features.scripts.secrets import Secrets

VALUE = "dummy-9f8a7b6c5d4e"
NEEDS = "metadata:\n  aidaemon/env: KIT_KEY\n  aidaemon/optional-env: KIT_MODE"


async def variables(site, name="kit", project=""):
    library = site.app.library
    return library.machine.variables((await library.catalog(project)).get(name).header)


async def set_key(site, **more):
    return await site.operation("secrets.set", skill="kit", name="KIT_KEY", value=VALUE, **more)


async def test_a_secret_applies_at_once_and_is_stored_nowhere_else(site, model, tmp_path):
    site.write_skill("kit", header=NEEDS)
    await site.spawn()
    page = await site.operation("skills.show", name="kit")
    assert "`aidaemon secrets set kit KIT_KEY`" in page["problems"][-1]
    done = await site.cli("secrets", "set", "Kit", "KIT_KEY", stdin=f"{VALUE}\n")
    assert done.out == "Set KIT_KEY for kit.\n"
    assert (await site.operation("skills.show", name="kit"))["status"] == "enabled"
    assert await site.operation("secrets.list") == [
        {"skill": "kit", "source": "library", "name": "KIT_KEY"}
    ]

    await site.say(f"is {VALUE} right?")
    assert "is [redacted] right?" in model.requests[-1].last
    await site.cli("backup", tmp_path / "all.tar.gz")
    assert VALUE.encode() not in gzip.decompress((tmp_path / "all.tar.gz").read_bytes())
    files = [site.log, *(path for path in site.state.rglob("*") if path.is_file())]
    [holder] = [path for path in files if VALUE.encode() in path.read_bytes()]
    assert (holder.name, stat.S_IMODE(holder.stat().st_mode)) == ("secrets.json", 0o600)

    await site.operation("secrets.remove", skill="kit", name="KIT_KEY")
    assert (await site.operation("skills.show", name="kit"))["status"] == "unavailable"


async def test_without_a_daemon_it_is_typed_unseen_and_wins_over_the_config(site, monkeypatch):
    monkeypatch.setenv("KIT_MODE", "production")
    site.write_skill("kit", header=NEEDS)
    refused = await site.cli("secrets", "set", "kit", "KIT_KEY", VALUE)
    assert (refused.code, VALUE in refused.err) == (1, False)

    ours, theirs = pty.openpty()
    streams = {"stdin": theirs, "stderr": -1, "start_new_session": True}
    process = await site.exec("secrets", "set", "kit", "KIT_KEY", **streams)
    await process.stderr.readuntil(b"KIT_KEY: ")
    os.write(ours, f"{VALUE}\n".encode())
    assert await process.wait() == 0
    os.write(theirs, b"end")
    assert VALUE.encode() not in os.read(ours, 1000)
    os.close(ours)
    os.close(theirs)

    await site.start('[skills.env.kit]\nKIT_KEY = "from-the-config"')
    assert await variables(site) == {"KIT_KEY": VALUE, "KIT_MODE": "production"}
    assert site.app.redactor.known(VALUE) == "[redacted]"
    library = site.app.library
    assert library.machine.secret_names((await library.catalog()).get("kit").header) == {"KIT_KEY"}


async def test_a_namesake_gets_nothing(site, tmp_path):
    folder = site.write_skill("kit")
    shutil.copytree(folder, tmp_path / "repo/.agents/skills/kit")
    await site.start('[projects.repo]\npath = "repo"')
    await set_key(site)
    assert await variables(site, project="repo") == {}
    await site.operation("skills.write", name="kit", content="A new version.")
    assert await variables(site) == {"KIT_KEY": VALUE}

    assert "Its secrets are deleted." in await site.operation("skills.remove", name="kit")
    site.write_skill("kit")
    assert await variables(site) == {}

    await set_key(site)
    shutil.rmtree(folder)
    await site.operation("skills.write", name="kit", content="A stranger.")
    assert await variables(site) == {}

    await set_key(site, project="repo")
    assert await variables(site) == {}
    assert await variables(site, project="repo") == {"KIT_KEY": VALUE}


async def test_bad_input_is_refused_without_quoting_it(site):
    site.write_skill("kit")
    secrets = (await site.start()).app.operations.offered(Secrets)
    for skill, name, value, cause in [
        ("kit", f"KEY={VALUE}", "x", "only letters"),
        ("kit", "KEY", " \n", "empty"),
        ("kit", "KEY", f"{VALUE}\0x", "not text"),
        ("kit", "KEY", VALUE * 2000, "up to"),
        ("nothing", "KEY", VALUE, "no skill"),
    ]:
        with pytest.raises(AidaemonError, match=cause) as caught:
            await secrets.set(OWNER, skill, name, value)
        assert VALUE not in str(caught.value)
    with pytest.raises(Forbidden):
        await secrets.set(Actor("telegram:2", "member"), "kit", "KEY", VALUE)


async def test_a_value_of_the_wrong_kind_is_refused_without_quoting_it(site):
    site.write_skill("kit")
    await site.start()
    for value in ([VALUE], {VALUE: VALUE}):
        body = {"arguments": {"skill": "kit", "name": "KEY", "value": value}}
        response = await site.request("POST", "/internal/operations/secrets.set", json=body)
        answer = await response.text()
        assert '"error"' in answer
        assert VALUE not in answer
    done = await site.cli("secrets", "set", "kit", "KEY", stdin=f"{VALUE}\0x")
    assert "not text" in done.err
    assert VALUE not in done.err


async def test_a_damaged_file_stops_nothing_and_is_not_overwritten(site):
    site.write_skill("kit")
    (site.state / "secrets.json").write_text('{"library/kit": {"KEY": "cut')
    await site.start()
    assert await variables(site) == {}
    with pytest.raises(StorageError, match="damaged"):
        await site.app.operations.offered(Secrets).set(OWNER, "kit", "KEY", VALUE)
    assert (site.state / "secrets.json").read_text().endswith("cut")
