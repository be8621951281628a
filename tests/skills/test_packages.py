import json

import pytest

from aidaemon.core.errors import InvalidInput
from aidaemon.core.secrets import is_secret
from aidaemon.skills.inline import inline_packages
from aidaemon.skills.packages import declared
from aidaemon.skills.skill import Header, Skill


def script(*lines):
    return "\n".join(["# /// script", *(f"# {line}" for line in lines), "# ///", "print()"])


def needing(*packages):
    return script(f"dependencies = {list(packages)}")


def names(packages):
    return [package.requirement for package in packages]


@pytest.fixture
def read(tmp_path):
    def read(files, **metadata):
        for name, content in files.items():
            path = tmp_path / "tool" / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content if isinstance(content, bytes) else content.encode())
        header = Header("id", "tool", "tool", metadata=metadata)
        file = str(tmp_path / "tool/SKILL.md")
        return declared(Skill(header, file, "tool", "library", "SKILL.md", "enabled"))

    return read


def test_reads_an_inline_block():
    source = script('requires-python = ">=3.9"', "dependencies = [", '"a >= 1", "b[c]",', "", "]")
    assert names(inline_packages(source)) == ["a>=1", "b[c]"]
    assert names(inline_packages("\ufeff" + source.replace("\n", "\r\n"))) == ["a>=1", "b[c]"]
    assert inline_packages("print()") == inline_packages(script()) == ()


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        (script("dependencies = ["), "not TOML"),
        (script('dependencies = "a"'), "must be a list"),
        (script('requires-python = "<3"'), "needs Python <3"),
        (script("requires-python = 3.11"), "Write it like"),
        (script() + "\n" + script(), "two"),
        ("# /// script\nprint()", "not closed"),
        *(
            (needing(entry), "not allowed")
            for entry in (1, "a @ file:///a", "./a", "a.tar.gz", "--pre", "a --pre", "a===/../b")
        ),
    ],
)
def test_refuses_a_bad_block(source, cause):
    with pytest.raises(InvalidInput, match=cause):
        inline_packages(source)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_reads_requirements_as_pip_does(read, encoding):
    text = (
        "# tools \\\r\nPillow>=10  # images\r\n\r\nnumpy==2.0 \\\r\n  --hash=sha256:ab\r\n"
        'old; python_version < "3"\r\nnew; python_version >= "3"\r\n-r more/base.txt\r\n'
    )
    more = "lxml\npillow\n--requirement=../requirements.txt"
    found = read({"requirements.txt": text.encode(encoding), "more/base.txt": more})
    assert names(found.packages) == ["lxml", "new", "numpy==2.0", "pillow>=10"]
    assert not found.problems


def test_reads_every_kind_of_declaration_and_nothing_else(read):
    install = [
        {"kind": "node", "package": "@scope/cli"},
        {"kind": "uv", "package": "ruff@0.5 black"},
        {"kind": "pip", "package": "pywin32", "os": ["win32"]},
        {"kind": "brew", "formula": "gh"},
    ]
    found = read(
        {
            "pyproject.toml": '[project]\ndependencies = ["httpx"]',
            "scripts/package.json": json.dumps(
                {"dependencies": {"docx": "^9", "any": "*"}, "devDependencies": {"jest": "1"}}
            ),
            "scripts/a.py": needing("rich") + "\nimport yaml",
            "docs/requirements.txt": "sphinx",
            "examples/b.py": needing("sample"),
            "scripts/templates/c.js": "",
            "scripts/templates/package.json": '{"dependencies": {"react": "19"}}',
        },
        openclaw={"install": install},
    )
    expected = ["@scope/cli", "any", "docx@^9", "black", "httpx", "rich", "ruff==0.5"]
    assert (names(found.packages), found.apart, found.problems) == (expected, {}, ())


def test_scripts_that_clash_are_kept_apart(read):
    found = read(
        {
            "requirements.txt": "lxml>5",
            "old.py": needing("numpy<2", "six"),
            "new.py": needing("numpy>=2"),
            "any.py": needing("numpy", "lxml<5.1"),
        }
    )
    assert names(found.packages) == ["lxml<5.1", "lxml>5", "numpy"]
    assert {path: names(own) for path, own in found.apart.items()} == {
        "new.py": ["numpy>=2"],
        "old.py": ["numpy<2", "six"],
    }


@pytest.mark.parametrize(
    ("file", "content", "cause"),
    [
        ("requirements.txt", "git+https://example.com/a.git", "not allowed"),
        ("requirements.txt", "-e .", "not allowed"),
        ("requirements.txt", "--index-url=https://example.com", "--index-url is ignored"),
        ("requirements.txt", "-r ../outside.txt", "outside the skill"),
        ("requirements.txt", "-r gone.txt", "no file gone.txt"),
        ("requirements.txt", "fine==1\nfine==2", "Make them agree"),
        ("requirements.txt", "fine\n" * 2000, "List fewer"),
        ("package.json", "{", "not JSON"),
        ("package.json", "[]", "Write it like"),
        ("package.json", '{"dependencies": {"a": "file:../a"}}', "not allowed"),
        ("pyproject.toml", '[project]\nrequires-python = "<3"', "needs Python <3"),
        ("b.py", needing("./a"), "not allowed"),
    ],
    ids=lambda value: value[:20],
)
def test_reports_what_it_cannot_honour_and_keeps_the_rest(read, file, content, cause):
    found = read({file: content, "a.py": needing("fine")})
    [problem] = found.problems
    assert problem.startswith(f"{file}: ")
    assert cause in problem
    assert [package.name for package in found.packages] == ["fine"]


@pytest.mark.parametrize(
    "variable",
    [
        *("MODE=production", "SSH_KEY_PATH=/x", "MAX_TOKENS=100", "AUTH_METHOD=basic"),
        *("BASE_URL=https://api.example.com/v1", "FROM=me@example.com", "MODEL=gpt-4o-mini"),
        *("APP_CREDENTIALS=/home/me/key.json", "CITY=São Paulo", "CHAT=-1001234567890"),
        "OUT=/tmp/pytest-of-me/test_it0/MyFiles",
    ],
)
def test_a_setting_is_no_secret(variable):
    assert not is_secret(*variable.split("=", 1))


@pytest.mark.parametrize(
    "variable",
    [
        *("PASSWORD=swordfish", "DOOR_PIN=1234", "API_KEY=123", "ACME=9f8a7b6c5d4e3f2a"),
        *("ACME=qWeRtYuIoPaS", "DB_URL=postgres://me:word@db/x", "KEY_PATH=/a9Xk2LmQ7z/Pq"),
        *("HOOK_URL=https://example.com/T01/a9Xk2LmQ7zPq", "LICENCE=A1B2-C3D4-E5F6"),
    ],
)
def test_anything_else_is_a_secret(variable):
    assert is_secret(*variable.split("=", 1))
