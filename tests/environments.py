"""Other programs that slow tests run, each in a virtual environment of its own."""

import fcntl
import hashlib
import subprocess
import sys
from pathlib import Path


def environment(pins, *packages):
    """Its Python. The environment lies within ours, and is made once for each set of pins."""
    digest = hashlib.sha256(pins.read_bytes()).hexdigest()[:8]
    folder = Path(sys.prefix, f"{pins.parent.name}-{digest}")
    python, done = folder / "bin/python", folder / "installed"
    folder.mkdir(exist_ok=True)
    with (folder / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not done.exists():
            subprocess.run([sys.executable, "-m", "venv", "--without-pip", folder], check=True)
            # Most of its files are never imported, so compiling them all would be time wasted.
            pip = [sys.executable, "-m", "pip", "--python", python, "install", "-q", "--no-compile"]
            subprocess.run([*pip, "-c", pins, *packages], check=True)
            done.touch()
    return python
