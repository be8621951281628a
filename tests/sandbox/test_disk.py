import pytest

from aidaemon.core import trees
from aidaemon.sandbox.job import Share

# Each is bounded, so that a broken limit can't fill the machine's disk.
FILLS = {
    "large files": "for n in range(30): open(f'{n}', 'wb').write(bytes(10**6))",
    "empty files": "for n in range(3000): open(f'{n}', 'w')",
    "locked and deep": (
        "os.mkdir('top'); top = os.open('top', 0); os.chdir('top')\n"
        "for n in range(1100): os.mkdir('deep'); os.chdir('deep')\n"
        "for n in range(9): open(f'{n}', 'wb').write(bytes(10**6))\n"
        "os.fchmod(top, 0)"
    ),
    "deleted and open": (
        "held = [tempfile.TemporaryFile(dir='.') for _ in range(30)]\n"
        "for file in held: file.write(bytes(10**6))"
    ),
}


async def fill(box, code, **options):
    box.configure(max_folder_mb=8, timeout_secs=20)
    program = f"import os, tempfile, time\n{code}\ntime.sleep(30)"
    try:
        return (await box.python(program, **options)).stopped
    finally:
        trees.remove(box.workspace)


@pytest.mark.parametrize("way", FILLS)
async def test_a_job_is_stopped_at_its_allowance(box, way):
    stopped = await fill(box, FILLS[way], share=Share({box.workspace: "workspace"}))
    assert "allowance of 8 MB" in stopped
    assert not box.workspace.exists()


async def test_temporary_files_have_an_allowance(box):
    code = f"os.chdir(os.environ['TMPDIR'])\n{FILLS['large files']}"
    assert "for temporary files" in await fill(box, code)


async def test_space_cannot_be_claimed_past_the_limit_in_one_step(box):
    box.configure(max_folder_mb=8)
    await box.sh("touch f; fallocate --keep-size -l 20M f")
    await box.python("import os; os.posix_fallocate(os.open('g', os.O_CREAT | 2), 0, 10**6)")
    assert 10**6 < trees.size(box.workspace) < 2 * 10**6


def test_a_link_is_removed_and_not_what_it_leads_to(tmp_path, write):
    kept = write(tmp_path / "other" / "kept", "x" * 10**6)
    (tmp_path / "top").mkdir()
    (tmp_path / "top" / "link").symlink_to(kept.parent)
    assert trees.size(tmp_path / "top") == 2 * trees.BLOCK
    trees.remove(tmp_path / "top")
    assert kept.exists() and not (tmp_path / "top").exists()
