"""Scans every SKILL.md in a folder or tar archive, and counts the blocked and the warned.

Usage: python benchmarks/scan.py PATH [--show RULE]
"""

import argparse
import sys
import time
from collections import Counter
from pathlib import Path

from corpus import skill_files

from aidaemon.features.installs.scanner import scan

MAX_PERCENT = {"blocked": 1, "warned": 10}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("path", type=Path, help="a folder or a tar archive")
    parser.add_argument("--show", default="block", help="print the findings of a rule or a level")
    arguments = parser.parse_args()
    if not arguments.path.exists():
        parser.error(f"{arguments.path} does not exist")
    verdicts, rules = Counter[str](), Counter[str]()
    started = time.perf_counter()
    for path, data in skill_files(arguments.path):
        findings = scan({"SKILL.md": data})
        levels = {finding.level for finding in findings}
        verdicts["blocked" if "block" in levels else "warned" if levels else "clean"] += 1
        for finding in findings:
            rules[f"{finding.level} {finding.rule}"] += 1
            if arguments.show in (finding.level, finding.rule):
                print(path.parent, str(finding))
    if not (total := verdicts.total()):
        parser.error(f"{arguments.path} holds no SKILL.md")
    for rule, count in sorted(rules.items()):
        print(f"{count:>6}  {rule}")
    print(f"{total:>6}  skills, in {time.perf_counter() - started:.1f} s")
    for verdict in MAX_PERCENT:
        print(f"{verdicts[verdict]:>6}  {verdict} ({verdicts[verdict] / total:.2%})")
    return any(100 * verdicts[verdict] > most * total for verdict, most in MAX_PERCENT.items())


if __name__ == "__main__":
    sys.exit(main())
