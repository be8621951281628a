"""Counts the published skills that get a script running, unedited, with at most two approvals.

Usage: python -m benchmarks.skills FOLDER_OR_ARCHIVE [--only NAME]... [--at-once N]

Each skill gets a real daemon, sandbox and package index. The model is scripted, and does what a
real one is told to: it names the packages that the script needs, runs it, and may name more once.
"""

import argparse
import ast
import asyncio
import json
import re
import shutil
import subprocess
import sys
import tarfile
import tempfile
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from aidaemon.core.packages import packages_in
from tests.fakes.model import FakeModel, call
from tests.harness import Site

MAX_BYTES = 10**9
MAX_APPROVALS = 2
# An install holds its downloads twice beside what it unpacks.
GIVE_UP_BYTES = 3 * MAX_BYTES
CONFIG = "[skills]\npersonal = false\nconfirm = false\n[turns]\ntimeout_secs = 1800\n"
# What any model knows: modules whose package has another name.
PACKAGES = {
    **{"PIL": "pillow", "yaml": "pyyaml", "sklearn": "scikit-learn", "skimage": "scikit-image"},
    **{"cv2": "opencv-python-headless", "Bio": "biopython", "bs4": "beautifulsoup4"},
    **{"dotenv": "python-dotenv", "docx": "python-docx", "pptx": "python-pptx", "fitz": "pymupdf"},
    **{
        "dateutil": "python-dateutil",
        "pkg_resources": "setuptools<81",
        "mpl_toolkits": "matplotlib",
    },
}
LACKS = re.compile(
    r"ModuleNotFoundError.*|ImportError.*|No module named.*|Cannot find (?:module|package).*"
    r"|.*(?:not installed|is required|command not found|install with|please install).*"
    r"|.*No such file or directory: '\w+'",
    re.IGNORECASE,
)
IN_AN_IMPORT = re.compile(r"in <module>\n\s+(?:import|from) ")


@dataclass
class Result:
    skill: str
    script: str = ""
    approvals: int = 0
    megabytes: int = 0
    # ran, failed, or one of the two reasons for which a skill is not counted.
    outcome: str = "failed"
    cause: str = ""


def imports(script: Path, folder: Path, seen: set[Path]) -> list[str]:
    """The modules from packages that it needs, itself or through the skill's own modules."""
    seen.add(script)
    try:
        nodes = list(ast.walk(ast.parse(script.read_bytes())))
    except (SyntaxError, ValueError):
        return []
    names = [alias.name for n in nodes if isinstance(n, ast.Import) for alias in n.names]
    names += [n.module or "" for n in nodes if isinstance(n, ast.ImportFrom) and not n.level]
    found = []
    for name in names:
        top, path = name.partition(".")[0], name.replace(".", "/") + ".py"
        own = [root / path for root in (script.parent, folder) if (root / path).is_file()]
        if own and own[0] not in seen:
            found += imports(own[0], folder, seen)
        elif not (own or top in sys.stdlib_module_names or any(folder.rglob(f"{top}.py"))):
            found.append(top)
    return list(dict.fromkeys(found))


def pick(folder: Path, text: str) -> tuple[Path | None, list[str]]:
    """One script a skill, and no easy one: if any needs a package, it is one that does."""
    files = sorted(f for f in folder.rglob("*") if f.suffix in (".py", ".js", ".cjs", ".sh"))
    files = [f for f in files if not re.match(r"_|test_", f.name) and "templates" not in f.parts]
    needs = {f: imports(f, folder, set()) if f.suffix == ".py" else [] for f in files}

    def rank(file: Path) -> tuple[bool, ...]:
        beside = {"assets", "examples", "references"} & {*file.relative_to(folder).parts}
        return bool(beside), not needs[file], file.name not in text, file.suffix != ".py"

    script = min(files, key=rank, default=None)
    return script, needs[script] if script else []


def package_for(module: str, text: str) -> str:
    """As the skill's own install lines spell it, if one does."""
    if module in PACKAGES:
        return PACKAGES[module]
    lines = re.findall(r"(?:pip3? install)[^`\n]*", text)
    named = [p.name for line in lines for p in packages_in(line)]
    plain = module.lower().replace("_", "-")
    spellings = (plain, f"py{plain}", f"python-{plain}", f"{plain}-web", f"{plain}-py")
    return next((name for name in spellings if name in named), plain)


def size_of(folder: Path) -> int:
    return int(subprocess.run(["du", "-sb", folder], capture_output=True).stdout.split()[0])


class Trial:
    def __init__(self, site: Site, result: Result) -> None:
        self.site, self.result = site, result

    async def use(self, tool: str, **arguments: object) -> str:
        self.site.model.will(call(tool, **arguments))
        turn = await self.site.say("go")
        while turn["status"] == "waiting":
            self.result.approvals += 1
            turn = await self.site.approve(turn)
        return self.site.model.requests[-1].last if turn["status"] == "done" else turn["reply"]

    async def install(self, name: str, packages: list[str]) -> bool:
        installing = asyncio.create_task(self.use("install_packages", skill=name, pip=packages))
        while not (await asyncio.wait([installing], timeout=3))[0]:
            if await asyncio.to_thread(size_of, self.site.folder) > GIVE_UP_BYTES:
                await self.site.say("/stop")
        said = installing.result()
        size = await asyncio.to_thread(size_of, self.site.folder / "cache")
        self.result.megabytes = size // 10**6
        if said.startswith("Stopped") or size > MAX_BYTES:
            self.result.outcome, self.result.cause = "too large", " ".join(packages)
        elif not said.startswith("Installed"):
            errors = re.findall(r"(?i)error: .*", said)
            self.result.outcome, self.result.cause = "no install", (errors or [said])[-1]
        return self.result.outcome == "failed"

    async def run(self, name: str, text: str, modules: list[str]) -> None:
        result = self.result
        if modules and not await self.install(name, [package_for(m, text) for m in modules]):
            return
        while True:
            arguments = {"skill_id": name, "file_path": result.script, "args": ["--help"]}
            answer = json.loads(await self.use("read_execute_skill_file", **arguments))
            said = f"{answer['stdout']}\n{answer['stderr']}".strip()
            missing = re.search(r"No module named '(\w+)", said)
            if not missing or result.approvals >= MAX_APPROVALS or missing[1] in modules:
                break
            modules.append(missing[1])
            if not await self.install(name, [package_for(missing[1], text)]):
                return
        # Help text may well say that something is required.
        lack = None if answer["exit_code"] == 0 and "usage" in said.lower() else LACKS.search(said)
        broke = IN_AN_IMPORT.search(said) or "SyntaxError" in said or answer["exit_code"] is None
        last = said.rpartition("\n")[2]
        if lack or broke or result.approvals > MAX_APPROVALS:
            result.cause = lack[0] if lack else last
        else:
            result.outcome, result.cause = "ran", last if answer["exit_code"] else ""


async def attempt(folder: Path, slots: asyncio.Semaphore) -> Result:
    async with slots, FakeModel() as model:
        text = (folder / "SKILL.md").read_text(errors="replace")
        script, modules = pick(folder, text)
        result = Result(folder.name, str(script.relative_to(folder)) if script else "")
        if not script:
            result.outcome = "no script"
            return result
        with tempfile.TemporaryDirectory() as scratch:
            site = Site(Path(scratch), model)
            site.configure(CONFIG)
            site.program[:0] = ["env", f"CACHE_DIRECTORY={scratch}/cache", f"TMPDIR={scratch}"]
            shutil.copytree(folder, site.library / folder.name)
            try:
                await site.spawn()
                await Trial(site, result).run(folder.name, text, modules)
            except (TimeoutError, ValueError) as error:
                result.cause = repr(error)
            finally:
                await site.close()
        figures = f"{result.approvals} approvals, {result.megabytes} MB"
        print(
            result.outcome,
            result.skill,
            result.script,
            figures,
            result.cause[:200],
            sep=" | ",
            flush=True,
        )
        return result


async def measure(root: Path, only: list[str], at_once: int) -> list[Result]:
    folders = sorted(file.parent for file in root.rglob("SKILL.md"))  # noqa: ASYNC240
    slots = asyncio.Semaphore(at_once)
    return await asyncio.gather(*(attempt(f, slots) for f in folders if not only or f.name in only))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("skills", type=Path)
    parser.add_argument("--only", action="append", default=[])
    parser.add_argument("--at-once", type=int, default=2)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as unpacked:
        root = options.skills
        with suppress(IsADirectoryError), tarfile.open(root) as archive:
            archive.extractall(root := Path(unpacked), filter="data")
        results = asyncio.run(measure(root, options.only, options.at_once))
    counts = Counter(result.outcome for result in results)
    counted = counts["ran"] + counts["failed"]
    print(
        f"\n{dict(counts)}\n{counts['ran']} of {counted} ran: {counts['ran'] / max(counted, 1):.0%}"
    )


if __name__ == "__main__":
    main()
