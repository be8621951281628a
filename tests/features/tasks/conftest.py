from tests.features.projects.conftest import repo, team

__all__ = ["repo", "team"]
