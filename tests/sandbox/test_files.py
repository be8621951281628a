import os
import shutil
import sys
from contextlib import nullcontext
from pathlib import Path

import pytest

from aidaemon.core.errors import Forbidden


async def test_writes_last_only_in_the_workspace_and_granted_folders(box, home, tmp_path, write):
    kept = write(tmp_path / "readable" / "kept")
    granted = write(tmp_path / "writable" / "file")
    targets = ["made", granted, kept, kept.with_name("new"), home / "new", box.state / "new"]
    await box.sh(
        'for f; do echo changed > "$f"; done; rm "$3"',
        *targets,
        readable=[kept.parent],
        writable=[granted.parent],
    )
    assert (box.workspace / "made").read_text() == granted.read_text() == "changed\n"
    assert kept.read_text() == "secret"
    assert not any(path.exists() for path in targets[3:])


async def test_sees_only_its_own_parts_of_a_private_folder(box, home, write):
    skill = write(box.state / "skills" / "y" / "SKILL.md", "visible")
    hidden = [box.state / "db", box.state / "skills/z/f", box.state / "workspaces/b/f", home / "f"]
    outcome = await box.sh(
        'cat "$@"; ln -s "$2" link; cat link; ln "$2" hard; cat hard',
        skill,
        *map(write, hidden),
        readable=[skill.parent],
    )
    assert outcome.stdout == "visible"


async def test_private_files_stay_hidden_in_a_granted_folder(box, home, tmp_path, write):
    config = write(home / ".config" / "aidaemon.toml")
    (home / "link").symlink_to(config)
    notes = write(home / ".config" / "notes", "visible")
    box.private.append(config)
    box.configure()
    files = [config, home / "link", write(box.state / "db"), notes]
    outcome = await box.sh('cat "$@"', *files, readable=[tmp_path, config, box.state])
    assert outcome.stdout == "visible"


async def test_refuses_to_make_a_folder_with_private_files_writable(box, tmp_path):
    with pytest.raises(Forbidden, match="narrower"):
        await box.run("true", writable=[tmp_path])


async def test_a_link_left_in_the_workspace_does_not_widen_a_grant(box, home):
    await box.run("ln", "-s", home, "inputs")
    with pytest.raises(Forbidden, match="leads out"):
        await box.run("true", readable=[box.workspace / "inputs"])


async def test_a_granted_path_works_through_links(box, home, tmp_path, write):
    write(tmp_path / "real" / "file", "visible")
    (home / "link").symlink_to("../real")
    outcome = await box.run("cat", home / "link/file", readable=[home / "link", home / "absent"])
    assert outcome.stdout == "visible"


async def test_a_readable_path_in_the_workspace_is_never_written(box, write):
    file = write(box.workspace / "inputs" / "file", "kept")
    refused = pytest.raises(Forbidden, match="lie apart")
    with refused if box.backend == "landlock" else nullcontext():
        await box.sh("printf changed > inputs/file", readable=[file.parent])
    assert file.read_text() == "kept"


CHANGE = """
    import contextlib, os, sys
    for path in sys.argv[1:]:
        for target in (lambda: path, lambda: os.open(path, os.O_RDONLY)):
            for change in (
                lambda file: os.chmod(file, 0),
                lambda file: os.utime(file, (1, 1)),
                lambda file: os.chown(file, os.getuid(), os.getgid()),
                lambda file: os.setxattr(file, "user.mark", b"1"),
            ):
                with contextlib.suppress(OSError):
                    change(target())
                    print(path)
"""


async def test_cannot_change_the_mode_times_owner_or_attributes_of_other_files(box, home, write):
    database, readable = write(box.state / "db"), write(home / "readable")
    beside = write(box.workspace.with_name("a chat too") / "file")
    await box.run("ln", "-s", database, "link")
    files = (database, readable, beside)
    before = [file.stat().st_ctime_ns for file in files]
    outcome = await box.python(CHANGE, *files, "link", "../../db", readable=[readable])
    assert (outcome.stdout, outcome.stderr) == ("", "")
    assert [file.stat().st_ctime_ns for file in files] == before


async def test_its_own_files_keep_modes_and_times_through_copies(box):
    script = """set -e; mkdir d e; echo x > d/f; ln -s f d/link; chmod 750 d/f
        touch -d @1000 d/f; touch -h -d @2000 d/link; touch -a d/f; chown "$(id -u)" d/f
        cp -a d copy; cp -p d/f "$TMPDIR/f"; tar c d | tar xp -C e
        python -c 'import shutil; shutil.copytree("d", "py", symlinks=True)'
        stat -c '%a %Y' copy/f "$TMPDIR/f" e/d/f py/f e/d/link"""
    outcome = await box.sh(script)
    assert (outcome.stdout, outcome.stderr) == ("750 1000\n" * 4 + "777 2000\n", "")


async def test_under_bubblewrap_root_finds_the_devices_read_only(box):
    if box.backend != "bubblewrap" or os.getuid():
        pytest.skip("about root under bubblewrap")
    code = "import os; open(os.devnull, 'w'); print(os.statvfs(os.devnull).f_flag & os.ST_RDONLY)"
    assert (await box.python(code)).stdout == "1\n"


@pytest.mark.parametrize("version", [1, 2])
async def test_old_landlock_cannot_empty_a_file(box, home, write, monkeypatch, version):
    if box.backend != "landlock":
        pytest.skip("about Landlock only")
    monkeypatch.setattr("aidaemon.sandbox.kernel.landlock_version", lambda: version)
    file = write(home / "file")
    code = """
        import contextlib, os, sys
        with contextlib.suppress(OSError): os.truncate(sys.argv[1], 0)
        with contextlib.suppress(OSError): os.open(sys.argv[1], os.O_RDONLY | os.O_TRUNC)
        open("own", "w").write(open(sys.argv[1]).read())
    """
    await box.python(code, file, readable=[file])
    assert file.read_text() == (box.workspace / "own").read_text() == "secret"


async def test_home_and_tmpdir_are_thrown_away(box):
    script = 'cd && mkdir -p a/b && chmod 0 a && touch "$TMPDIR/f" && echo "$HOME" "$TMPDIR"'
    folders = [Path(word) for word in (await box.sh(script)).stdout.split()]
    assert len(folders) == 2
    assert not any(f.parent.exists() or f.is_relative_to(box.workspace) for f in folders)


async def test_python_has_none_of_the_daemons_packages(box):
    script = 'for p in python python3; do "$p" -c "import sys; print(sys.prefix)"; done'
    assert (await box.sh(script)).stdout.splitlines() == [sys.base_prefix] * 2


async def test_programs_in_the_home_folder_run_without_exposing_it(box, home, write, monkeypatch):
    nvm, pyenv, local = home / ".nvm/versions/v1", home / ".pyenv", home / ".local"
    write(nvm / "bin/engine", '#!/bin/sh\ncat "$(dirname "$(realpath "$1")")/data"', 0o755)
    write(nvm / "lib/node_modules/tool/data", "nvm\n")
    write(nvm / "lib/node_modules/tool/cli", "#!/usr/bin/env engine\n", 0o755)
    (nvm / "bin/tool").symlink_to("../lib/node_modules/tool/cli")
    real = write(pyenv / "versions/1/bin/shimmed", "#!/bin/sh\necho pyenv", 0o755)
    write(pyenv / "bin/pyenv", f"#!/bin/sh\necho {real}", 0o755)
    write(pyenv / "shims/shimmed", "#!/bin/sh\nexit 1", 0o755)
    write(local / "bin/mine", "#!/bin/sh\necho local", 0o755)
    folders = f"{nvm}/bin:{pyenv}/shims:{local}/bin"
    monkeypatch.setenv("PATH", f"{folders}:{os.environ['PATH']}")
    hidden = [home / "f", nvm / "token", local / "share/f", local / "bin/other"]
    outcome = await box.sh(
        'tool; shimmed; mine; cat "$@"', *map(write, hidden), programs=["tool", "shimmed", "mine"]
    )
    assert outcome.stdout == "nvm\npyenv\nlocal\n"


@pytest.mark.skipif(not shutil.which("git"), reason="git is not installed")
async def test_git_works(box):
    outcome = await box.sh("touch f; git init -q && git add f && git ls-files", programs=["git"])
    assert outcome.stdout == "f\n"


async def test_a_job_on_the_host_is_not_confined(box, home, write):
    write(home / "f")
    assert (await box.sh("cat ~/f", on_host=True)).stdout == "secret"
