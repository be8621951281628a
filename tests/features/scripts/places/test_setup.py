import shutil

import pytest

from aidaemon.core.errors import Conflict, InvalidInput
from aidaemon.core.people import OWNER
from aidaemon.features.scripts.needs import Setup
from aidaemon.skills import system
from tests.features.installs.publishing import skill

HEADER = """metadata:
  openclaw:
    requires: {bins: [frob, gopher, viapip, python3], env: [KIT_KEY]}
    install:
      - {kind: brew, formula: frob-brew, bins: [frob]}
      - {kind: apt, package: frob-apt, bins: [frob]}
      - {kind: apt, package: "x; rm y", bins: [gopher]}
      - {kind: go, module: example.com/gopher@latest, bins: [gopher]}
      - {kind: uv, package: via-pip, bins: [viapip]}"""
BODY = """Use pip install prose only in a sentence, or `npm install -g @acme/cli`.

```bash
pip install "Pandas>=2" lxml  # tables
sudo apt-get update && sudo apt-get install -y frob-utils
brew install frob-mac
SESSION_TOKEN=$(login)
curl -H "Bearer $OTHER_API_KEY" -d "$SESSION_TOKEN" $HOME
```

```dockerfile
RUN pip install elsewhere
```
"""
FILES = {"requirements.txt": "lxml\n./local", "scripts/a.js": "", "scripts/b.py": "import yaml"}


@pytest.fixture
def debian(home, monkeypatch):
    """A PATH with nothing but apt."""
    (home / "bin").mkdir()
    (home / "bin/apt").touch(0o755)
    monkeypatch.setenv("PATH", str(home / "bin"))
    return home / "bin"


async def test_check_lists_what_is_missing_with_its_command(site, debian):
    site.write_skill("kit", BODY, header=HEADER, files=FILES)
    done = await site.cli("skills", "check", "kit", "--json")
    assert (done.code, done.json["ready"]) == (1, False)
    lacking = [need for need in done.json["needs"] if not need["present"]]
    assert {need["name"]: need["command"] for need in lacking if need["required"]} == {
        "frob": "sudo apt install frob-apt",
        "gopher": "go install example.com/gopher@latest",
        "node": "sudo apt install nodejs",
        "KIT_KEY": "aidaemon secrets set kit KIT_KEY",
        "lxml": "aidaemon skills setup kit",
        "via-pip": "aidaemon skills setup kit",
    }
    *named, problem = (need for need in lacking if not need["required"])
    assert {need["name"]: need["command"] for need in named} == {
        "frob-utils": "sudo apt install frob-utils",
        "OTHER_API_KEY": "aidaemon secrets set kit OTHER_API_KEY",
        "@acme/cli": "aidaemon skills setup kit --npm @acme/cli",
        "pandas>=2": "aidaemon skills setup kit --pip 'pandas>=2'",
    }
    assert {need["note"] for need in named} == {"only its text names it"}
    assert problem["name"] == "requirements.txt"
    assert problem["note"].startswith('"./local" is not allowed')


async def test_what_only_its_text_names_is_not_required(site, debian):
    site.write_skill("kit", BODY)
    done = await site.cli("skills", "check", "kit")
    assert done.code == 0
    assert "absent   Python package lxml (only its text names it)" in done.out
    assert "lacks 5 things that it may need" in done.err


async def test_a_program_that_its_package_brings_does_not_make_it_unavailable(site, debian):
    site.write_skill("kit", header=HEADER.replace("frob, gopher, ", "").replace("KIT_KEY", ""))
    await site.start()
    assert (await site.operation("skills.show", name="kit"))["status"] == "enabled"


def test_a_name_from_another_system_is_marked_as_a_guess(debian):
    hint = system.Hint("brew", "poppler")
    assert system.advice("poppler", [hint]) == (
        "sudo apt install poppler",
        "apt may have it under another name",
    )
    shutil.move(debian / "apt", debian / "brew")
    assert system.advice("poppler", [hint]) == ("brew install poppler", "")


async def test_the_review_lists_the_same_before_anything_is_installed(site, debian, tmp_path):
    source = tmp_path / "kit"
    source.mkdir()
    (source / "SKILL.md").write_text(skill("kit", BODY))
    (source / "requirements.txt").write_text("openpyxl")
    out = (await site.cli("skills", "add", source)).out
    assert "install the package openpyxl" in out
    assert "missing  Python package openpyxl\n           aidaemon skills setup kit\n" in out
    assert "aidaemon secrets set kit OTHER_API_KEY" in out
    assert "It lacks 1 thing that it requires." in out


@pytest.mark.slow
async def test_setup_shows_the_names_and_installs_after_a_yes(site, index):
    index.wheel("first")
    index.wheel("second")
    site.write_skill("kit", "Run `pip install second`.", files={"requirements.txt": "first>=1"})

    command = ("skills", "setup", "kit", "--pip", "Second")
    unconfirmed = await site.cli(*command)
    assert (unconfirmed.code, unconfirmed.out) == (1, "pip  first>=1\npip  second\n")
    assert (await site.cli("skills", "check", "kit")).code == 1
    done = await site.cli(*command, "--yes")
    assert done.out.endswith("Installed 2 packages for kit.\n"), done.err
    assert "Installing first>=1" in done.err

    await site.start()
    checked = await site.operation("setup.check", name="kit")
    assert [need["present"] for need in checked["needs"]] == [True, True]
    assert (await site.operation("setup.plan", name="kit", pip=["second"]))["packages"] == []


async def test_setup_installs_nothing_that_was_not_shown(site):
    site.write_skill("kit", files={"requirements.txt": "first\nsneaked"})
    setup = (await site.start()).app.operations.offered(Setup)
    with pytest.raises(Conflict, match="other packages"):
        await setup.install(OWNER, "kit", shown=["first"], report=print)
    with pytest.raises(InvalidInput, match="not allowed"):
        await setup.plan(OWNER, "kit", pip=["./here"])


async def test_a_command_for_a_projects_skill_names_the_project(site, tmp_path):
    folder = site.write_skill("kit", "`pip install lxml`", header="metadata:\n  aidaemon/env: KEY")
    shutil.move(folder, tmp_path / "repo/.agents/skills/kit")
    await site.start('[projects.repo]\npath = "repo"')
    checked = await site.operation("setup.check", name="kit", project="repo")
    assert [need["command"] for need in checked["needs"]] == [
        "aidaemon secrets set kit KEY --project repo",
        "aidaemon skills setup kit --pip lxml --project repo",
    ]
