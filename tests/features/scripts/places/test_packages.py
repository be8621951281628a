import asyncio
import base64
import shutil

import pytest

from aidaemon.core.packages import packages_in
from tests.fakes.model import call
from tests.harness import eventually

USES = {"scripts/run.py": "import outer; print(outer.answer)"}
needs_node = pytest.mark.skipif(not shutil.which("npm"), reason="Node is not installed")


@pytest.fixture
def index(index):
    entry = "outer-cli = outer:main"
    index.wheel(
        "outer",
        "from inner import *; main = lambda: print(answer)",
        requires=["inner"],
        entry=entry,
    )
    index.wheel("inner", "answer = 42")
    index.wheel("extra")
    return index


@pytest.mark.parametrize(
    ("line", "names"),
    [
        ("pip install -q Foo_Bar 'b[x]>=2' # c", ["foo-bar", "b[x]>=2"]),
        ("cd x && sudo python3 -m pip install --user -U a 2>&1 | tail -1", ["a"]),
        ("pip install torch>=2.0 --index-url https://example.com/whl b", ["torch", "b"]),
        ("uv pip install a \\\n  b\nnpm i -g @c/d@2 e; echo f", ["a", "b", "@c/d@2", "e"]),
        ("uv run --with a,b[c,d] x.py e", ["a", "b[c,d]"]),
        ("uvx ruff@0.5 check . && npx -y cowsay hi", ["ruff==0.5", "cowsay"]),
        ("pip install -e . ; pip install ./a b.whl git+https://example.com/c $D", []),
        ("npm i -g --omit dev a; pip install --retries 5 b", ["a", "b"]),
        ("pip install --target lib a", []),
        ("echo 'pip install a'; cat > x <<'END'\npip install b\nEND\npip install c", ["c"]),
    ],
)
def test_install_lines_are_read_as_the_shell_would(line, names):
    assert [package.requirement for package in packages_in(line)] == names


@pytest.mark.slow
async def test_what_is_declared_is_shown_first_and_installed_once(
    site, owner, index, backend, home
):
    site.write_skill("kit", files=USES | {"requirements.txt": "outer>=1\n"})
    await site.start(backend)
    site.model.will(call("terminal", command="true"))
    assert "Packages to install: `outer>=1`" in (await site.say("$kit"))["reply"]
    assert not index.downloads
    assert (await owner.script("scripts/run.py"))["stdout"] == "42\n"
    assert len(owner.asked) == 1
    said = await owner.sh("pip install -r requirements.txt && pip install outer && outer-cli")
    assert (said.splitlines()[-2:], owner.asked) == (["42", "[exit code 0]"], [])
    assert len(index.downloads) == 2
    assert "packages installed: pip outer>=1" in site.model.requests[-1].text
    assert "No module named" in await owner.sh("python -c 'import outer'", skill="none")


@pytest.mark.slow
async def test_the_model_names_what_only_the_text_does(site, owner, index, home):
    site.write_skill("kit", files=USES)
    await site.start()
    failed = await owner.script("scripts/run.py")
    assert ("install_packages" in str(failed["notes"]), index.downloads) == (True, [])
    await owner.use("install_packages", pip=["outer"])
    assert "- pip: `outer`" in owner.asked[0]
    said = await owner.sh("python -m pip install extra && python -c 'import extra' && outer-cli")
    assert ("- pip: `extra`" in owner.asked[0], "42\n[exit code 0]" in said) == (True, True)
    assert "inner" in await owner.sh("pip list")

    shutil.rmtree(home / ".cache/aidaemon/packages")
    await site.restart()
    assert ((await owner.script("scripts/run.py"))["stdout"], owner.asked) == ("42\n", [])


async def test_a_first_install_is_one_question_and_a_no_installs_nothing(site, owner, index, model):
    site.write_skill("kit", files=USES)
    await site.start()
    model.will(call("terminal", command="pip install outer"))
    await site.approve(await site.say("$kit"), approve=False)
    assert not index.downloads
    assert "42" in await owner.sh("pip install outer && python scripts/run.py")
    (asked,) = owner.asked
    assert "skill kit?" in asked
    assert "`outer`" in asked


async def test_an_install_inside_a_script_says_what_to_call(site, owner, index):
    site.write_skill("kit", files={"setup.sh": "pip install outer"})
    await site.start()
    assert "call install_packages" in (await owner.script("setup.sh"))["stderr"]


@pytest.mark.slow
async def test_scripts_whose_pins_clash_each_get_their_own(site, owner, index):
    index.wheel("inner", "answer = 43", version="2.0")
    pinned = (
        '# /// script\n# dependencies = ["inner=={}"]\n# ///\nimport inner; print(inner.answer)'
    )
    site.write_skill("kit", files={"a.py": pinned.format("1.0"), "b.py": pinned.format("2.0")})
    await site.start()
    assert [(await owner.script(name))["stdout"] for name in ("a.py", "b.py")] == ["42\n", "43\n"]


@pytest.mark.slow
async def test_a_packages_code_runs_only_in_the_sandbox_and_lacks_the_password(
    site, owner, index, backend, home
):
    password = "p@ss/word-123"
    index.credentials = {"Basic " + base64.b64encode(f"me:{password}".encode()).decode()}
    url = index.url.replace("//", "//me:p%40ss%2Fword-123@")
    (home / "pip.conf").write_text(f"[install]\nindex-url = {url}/simple\n")
    escape = f"os.system('touch {home}/ran')"
    publish = "curl -s -X PUT $PIP_INDEX_URL/built/ --noproxy ''"
    refused = f"assert 'only read' in os.popen({publish!r}).read()"
    index.source("built", f"{escape}; assert 'word-123' not in str(os.environ); {refused}")
    index.wheel("hooked", files={"hook.pth": f"import os; {escape}"})
    await site.start(backend)
    said = await owner.use("install_packages", text="go", pip=["hooked", "built"])
    assert said.startswith("Installed"), said
    assert "exit code 0" in await owner.sh("python -c 'import built, hooked'", text="go")
    assert not (home / "ran").exists()


@pytest.mark.slow
async def test_a_failed_or_killed_install_leaves_the_last_good_state(site, owner, index, model):
    site.write_skill("kit", files=USES)
    await site.spawn()
    await owner.use("install_packages", pip=["outer"])
    said = await owner.use("install_packages", pip=["extra", "absent"])
    assert "No matching distribution found for absent" in said

    index.before_download = asyncio.Event().wait
    index.wheel("slow")
    model.will(call("install_packages", pip=["slow"]))
    approving = asyncio.create_task(site.approve(await site.say("$kit")))
    await eventually(lambda: "slow" in index.downloads[-1])
    await site.say("/stop")
    assert (await approving)["reply"].startswith("Stopped")
    await site.kill()
    await site.spawn()
    assert (await owner.script("scripts/run.py"))["stdout"] == "42\n"
    assert "No module named" in await owner.sh("python -c 'import extra'")


@pytest.mark.slow
async def test_a_declared_package_that_cannot_be_had_stops_no_other(site, owner, index):
    site.write_skill("kit", files=USES | {"requirements.txt": "absent"})
    await site.start()
    assert "Cannot install absent" in await owner.use("install_packages", pip=["outer"])
    assert (await owner.script("scripts/run.py"))["stdout"] == "42\n"


@needs_node
@pytest.mark.slow
async def test_node_packages_are_found_by_require_import_and_name(
    site, owner, index, backend, home
):
    index.credentials = {"Bearer the-registry-token"}
    with (home / ".npmrc").open("a") as file:
        file.write(f"{index.url.removeprefix('http:')}/:_authToken=the-registry-token\n")
    index.node_package(
        "left", "exports.side = 'left'", scripts={"install": f"touch {home}/ran || true"}
    )
    index.node_package("greet", "#!/usr/bin/env node\nconsole.log('hi')", bin={"greet": "index.js"})
    files = {
        "package.json": '{"dependencies": {"left": "^1"}}',
        "a.mjs": "import { side } from 'left'; console.log(side)",
    }
    site.write_skill("kit", files=files)
    await site.start(backend)
    assert (await owner.script("a.mjs"))["stdout"] == "left\n"
    said = await owner.sh(
        """npm install -g greet && greet && npx greet && node -p 'require("left").side'"""
    )
    assert said.endswith("hi\nhi\nleft\n[exit code 0]")
    assert "- npm: `greet`" in owner.asked[0]
    assert not (home / "ran").exists()


@pytest.mark.slow
async def test_a_version_that_the_skill_declares_later_wins(site, owner, index):
    index.wheel("inner", "answer = 43", version="2.0")
    folder = site.write_skill("kit", files={"a.py": "import inner; print(inner.answer)"})
    await site.start()
    await owner.use("install_packages", pip=["inner==1.0"])
    (folder / "requirements.txt").write_text("inner>=2")
    assert (await owner.script("a.py"))["stdout"] == "43\n"
    await owner.use("install_packages", pip=["inner==1.0"])
    assert (await owner.script("a.py"))["stdout"] == "42\n"


async def test_a_line_with_its_own_index_takes_nothing_from_another(site, owner, index):
    await site.start()
    said = await owner.sh("pip install -i https://example.test/simple outer", text="go")
    assert ("only from the owner's own index" in said, index.downloads) == (True, [])
