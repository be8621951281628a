"""Finds the changes to hidden files, which git in the sandbox can't see."""

import os
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path

from aidaemon.core.repository import Repository
from aidaemon.core.text import one_line

_SECS = 10
_MAX_NAMED = 20


def unseen_changes(repository: Repository) -> list[str]:
    """As notes for the model."""
    try:
        names = [name for tree in repository.indexes for name in _changed(repository, *tree)]
    except (OSError, subprocess.SubprocessError):
        return ["Git can't see the project's hidden scripts here, and they may have changed."]
    listed = ", ".join(one_line(name, 200) for name in names[:_MAX_NAMED])
    more = f" and {len(names) - _MAX_NAMED} more" if names[_MAX_NAMED:] else ""
    note = f"Git doesn't show it here, but these hidden files are changed or new: {listed}{more}."
    return [f"{note} Say so in any account of the changes."] if names else []


def _changed(repository: Repository, top: Path, index: Path) -> Iterator[str]:
    """An empty repository borrows the index, so that no hook, filter or config of this one runs."""
    hidden = [str(path.relative_to(top)) for path in repository.hidden if top in path.parents]
    with tempfile.TemporaryDirectory(prefix="aidaemon-git-") as empty:
        env = {"PATH": os.environ.get("PATH", os.defpath), "GIT_CONFIG_NOSYSTEM": "1"}
        env |= {"GIT_DIR": empty, "GIT_WORK_TREE": str(top), "GIT_INDEX_FILE": str(index)}
        for folder in ("objects", "refs"):
            Path(empty, folder).mkdir()
        Path(empty, "HEAD").write_text("ref: refs/heads/main\n")
        for shared in index.parent.glob("sharedindex.*"):
            Path(empty, shared.name).symlink_to(shared)
        options = ["-z", "--modified", "--others", "--exclude-standard", "--directory"]
        argv = ["git", "--literal-pathspecs", "ls-files", *options, "--", *hidden]
        found = subprocess.check_output(
            argv, cwd=top, env=env, stderr=subprocess.DEVNULL, timeout=_SECS
        )
    for name in filter(None, found.decode(errors="replace").split("\0")):
        yield str((top / name).relative_to(repository.root))
