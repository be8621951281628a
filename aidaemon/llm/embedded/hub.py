"""Downloads from the Hugging Face hub."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from huggingface_hub import get_hf_file_metadata, hf_hub_download, hf_hub_url
from huggingface_hub.errors import HfHubHTTPError
from huggingface_hub.utils.tqdm import tqdm

from aidaemon.core.errors import ModelError
from aidaemon.llm.embedded.protocol import Downloading, Report

_REFUSALS = {401, 403, 404, 410, 451}
_SMALLEST_REPORTED_BYTES = 10_000_000
_FIXES = (
    "Check the network (HTTPS_PROXY and HF_ENDPOINT are honoured) and try again, "
    "set [embedded] model_path to a GGUF file, or configure a provider."
)


class HubRefused(ModelError):
    """The hub answered and said no, so another model may still be had."""


class HubUnreachable(ModelError):
    """The hub gave no answer, or a passing error."""


@dataclass(frozen=True)
class Repository:
    name: str
    revision: str
    # What the user can do when it can't be had.
    fixes: str = _FIXES

    def download(self, filename: str, folder: Path, report: Report) -> Path:
        try:
            # Ask first: the download would retry a dead network for half a minute,
            # and then report that and a refusal as the same error.
            get_hf_file_metadata(hf_hub_url(self.name, filename, revision=self.revision))
            hf_hub_download(
                self.name,
                filename,
                revision=self.revision,
                local_dir=folder,
                cache_dir=folder,
                tqdm_class=_reporting_bar(self.name.rpartition("/")[2], report),
            )
        except Exception as error:  # The classes depend on which HTTP library the hub client uses.
            if (
                isinstance(error, OSError)
                and error.errno
                and not isinstance(error, ConnectionError)
            ):
                raise  # The disk's fault, not the hub's.
            raise self._explain(error) from error
        return folder / filename

    def _explain(self, error: Exception) -> ModelError:
        status = error.response.status_code if isinstance(error, HfHubHTTPError) else None
        if status in _REFUSALS:
            return HubRefused(f"The model hub refused {self.name} (HTTP {status}). {self.fixes}")
        cause = f"HTTP {status}" if status else str(error) or type(error).__name__
        return HubUnreachable(
            f"Could not reach the model hub for {self.name} ({cause}). {self.fixes}"
        )


def _reporting_bar(name: str, report: Report) -> type[tqdm]:
    """The hub client tells its progress only to a tqdm bar, so this one passes it on."""

    class ReportingBar(tqdm):
        def __init__(self, **options: Any) -> None:
            super().__init__(**options | {"disable": False})  # type: ignore[no-untyped-call]

        def display(self, *_: object, **__: object) -> None:
            if self.total and self.total >= _SMALLEST_REPORTED_BYTES:
                report(Downloading(name, int(self.n), int(self.total)))

    return ReportingBar
