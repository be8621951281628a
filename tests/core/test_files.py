from aidaemon.core.files import write_atomically


def test_a_file_keeps_its_permissions_whatever_the_umask(tmp_path):
    file = tmp_path / "shared.md"
    file.touch()
    file.chmod(0o666)
    write_atomically(file, b"new")
    assert (file.read_bytes(), file.stat().st_mode & 0o777) == (b"new", 0o666)
