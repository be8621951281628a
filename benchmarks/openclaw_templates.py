"""Adds the lines of OpenClaw's workspace templates to the fingerprints that an import knows.

python -m benchmarks.openclaw_templates node_modules/openclaw [OTHER_VERSION ...]
"""

import sys
from pathlib import Path

from aidaemon.features.moving.openclaw import templates

NAMES = ("AGENTS", "BOOT", "HEARTBEAT", "IDENTITY", "SOUL", "TOOLS", "USER")


def main(packages: list[str]) -> None:
    target = Path(templates.__file__).with_name("templates.txt")
    known = set(target.read_text().split()) if target.exists() else set()
    for package in map(Path, packages):
        for name in NAMES:
            for file in package.glob(f"*/*/templates/{name}.md"):
                for entry in templates.entries(file.read_text()):
                    lines = filter(str.strip, [entry.heading, *entry.text.splitlines()])
                    known.update(map(templates.fingerprint, lines))
    ordered = sorted(known)
    rows = (" ".join(ordered[at : at + 9]) for at in range(0, len(ordered), 9))
    target.write_text("".join(f"{row}\n" for row in rows))
    print(f"{len(known)} lines are known.")


if __name__ == "__main__":
    main(sys.argv[1:])
