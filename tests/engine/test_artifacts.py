import time

import pytest

from aidaemon.config.schema import ArtifactSettings
from aidaemon.core.clock import DAY
from aidaemon.core.errors import NotFound
from aidaemon.engine.artifacts import Artifacts
from aidaemon.engine.site import Site


@pytest.fixture
def years_later(tmp_path):
    (tmp_path / "artifacts/tool/run").mkdir(parents=True)
    (tmp_path / "artifacts/tool/run/a.txt").write_text("a")

    def later():
        return time.time() + 1000 * DAY

    return Artifacts(tmp_path, ArtifactSettings(), later, later, Site())


def test_a_stray_file_does_not_stop_pruning(years_later, tmp_path):
    (tmp_path / "artifacts/tool/.DS_Store").touch()
    years_later.prune()
    assert not (tmp_path / "artifacts/tool/run").exists()


@pytest.mark.parametrize("path", ["tool/run/{}", "tool/{}/a.txt"])
def test_a_name_too_long_for_the_file_system_is_not_found(years_later, path):
    with pytest.raises(NotFound):
        years_later.find(path.format("x" * 300))
