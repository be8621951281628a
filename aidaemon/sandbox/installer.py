"""Builds one environment. Run as a script: installer.py DRAFT DESTINATION REQUIREMENT..."""

import importlib.util
import runpy
import sys
import sysconfig
import venv
from pathlib import Path

NO_PIP = "This Python has no pip. Add it with: python -m ensurepip"


def main() -> None:
    draft, destination = Path(sys.argv[1]), Path(sys.argv[2])
    venv.create(draft, symlinks=True)
    packages = sysconfig.get_path("purelib", "venv", {"base": str(draft)})
    # With --target, the new interpreter is never started: it would run the wheels' .pth files.
    options = ["--quiet", "--no-input", "--disable-pip-version-check", "--no-user"]
    if requirements := sys.argv[3:]:
        _pip("install", *options, "--only-binary=:all:", "--target", packages, "--", *requirements)
    try:
        draft.rename(destination)
    except OSError:
        # Unless another process got there first.
        if not (destination / "pyvenv.cfg").exists():
            raise


def _pip(*arguments: str) -> None:
    if not importlib.util.find_spec("pip"):
        # Environments made by uv and pipx have none, but Python comes with a copy.
        bundled = Path(sysconfig.get_path("stdlib"), "ensurepip", "_bundled")
        folder = Path(sysconfig.get_config_var("WHEEL_PKG_DIR") or bundled)
        sys.path.append(str(next(folder.glob("pip-*.whl"), None) or sys.exit(NO_PIP)))
    sys.addaudithook(_refuse_programs)
    sys.argv = ["pip", *arguments]
    try:
        runpy.run_module("pip", run_name="__main__")
    except SystemExit as end:
        if end.code:
            raise


def _refuse_programs(event: str, arguments: tuple[object, ...]) -> None:
    """Despite --only-binary, pip would build source code that a wheel asks for by URL."""
    if event == "subprocess.Popen" and Path(str(arguments[0])).name != "keyring":
        raise PermissionError("a package has to be built from source, and only wheels are allowed")


if __name__ == "__main__":
    main()
