"""Each conversation's own folder."""

import hashlib
import json
from dataclasses import astuple
from pathlib import Path

from aidaemon.core.turns import Address


def workspace_of(state_dir: Path, address: Address) -> Path:
    """It is made when first needed."""
    name = hashlib.sha256(json.dumps(astuple(address)).encode()).hexdigest()[:20]
    return state_dir / "workspaces" / name
