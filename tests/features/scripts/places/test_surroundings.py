import pytest

from aidaemon.features.scripts.surroundings import Writers, state_of


@pytest.mark.parametrize(
    ("command", "file", "steers"),
    [
        ("curl -o a.txt https://a.test/a.txt?x", "a.txt", False),
        ("make", "in/photo.JPG", False),
        ("curl -K'a'.txt", "a.txt", True),
        ("curl -O -Ka.txt", "a.txt", True),
        ("curl -T *.csv", "a.csv", True),
        ("rsync -r out there:", "out/a.csv", True),
        ("rsync -r . there:", "a.csv", True),
        ("make", "Makefile", True),
        ("make", ".config/a.txt", True),
        ("cmake", "CMakeLists.txt", True),
        ("pytest", "deep/conftest.py", True),
    ],
)
def test_which_files_can_steer_a_command(tmp_path, command, file, steers):
    before = state_of([tmp_path], command)
    (tmp_path / file).parent.mkdir(exist_ok=True)
    (tmp_path / file).touch()
    assert (state_of([tmp_path], command) != before) == steers


def test_a_job_is_not_alone_once_another_has_shared_a_folder(tmp_path):
    writers = Writers()
    with writers.among([tmp_path]) as first:
        assert first()
        with writers.among([tmp_path, tmp_path / "b"]) as second:
            assert not second()
        assert not first()
    with writers.among([tmp_path]) as third:
        assert third()
