"""Builds one environment, inside the sandbox: build.py NEW OLD PIP PIP_NAMES NPM_NAMES

OLD, if not empty, is the environment to start from. The names are JSON lists.
"""

import json
import os
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

# Last on the path, so that a skill's own utils.py can't stand in for a package's module.
_MODULES = (
    'import os, sys; sys.path += filter(None, os.getenv("AIDAEMON_MODULES", "").split(":"))\n'
)
_MAX_SCRIPT_BYTES = 1_000_000


def create(root: Path) -> None:
    venv.create(root, symlinks=True)
    packages = sysconfig.get_path("purelib", "venv", {"base": str(root)})
    Path(packages, "aidaemon.pth").write_text(_MODULES)


def main(new: str, old: str, pip: str, pip_names: str, npm_names: str) -> None:
    root = Path(new)
    _copy(Path(old), root) if old else create(root)
    if names := json.loads(pip_names):
        options = ("--no-input", "--disable-pip-version-check", "--prefer-binary")
        quiet = ("--progress-bar=off", "--no-warn-script-location")
        _run(str(root / "bin" / "python"), pip, "install", *options, *quiet, "--", *names)
    if names := json.loads(npm_names):
        (Path.home() / ".npmrc").write_text(os.environ["AIDAEMON_NPMRC"])
        options = ("--no-audit", "--no-fund", "--no-update-notifier")
        _run("npm", "install", *options, "--loglevel=http", f"--prefix={root}/lib", "--", *names)
    # Or a power cut could leave empty files in what is recorded as installed.
    subprocess.run(["sync", "-f", new], check=False, stderr=subprocess.DEVNULL)


def _copy(old: Path, new: Path) -> None:
    # shutil.copytree recurses, and a package may have nested its folders deeply.
    _run("cp", "-RPp", f"{old}/.", str(new))
    # Programs name their interpreter by its full path.
    for file in (new / "pyvenv.cfg", *(new / "bin").iterdir()):
        if file.is_file() and not file.is_symlink() and file.stat().st_size < _MAX_SCRIPT_BYTES:
            file.write_bytes(file.read_bytes().replace(bytes(old), bytes(new)))


def _run(*command: str) -> None:
    if code := subprocess.call(command):
        sys.exit(code)


if __name__ == "__main__":
    main(*sys.argv[1:])
