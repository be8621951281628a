"""Fetches the multilingual encoder, once."""

from pathlib import Path

from aidaemon.core.errors import ModelError
from aidaemon.llm.embedded.cache import publish, workspace
from aidaemon.llm.embedded.convert_bert import BERT_SOURCE_FILES, convert_bert
from aidaemon.llm.embedded.hub import Repository
from aidaemon.llm.embedded.protocol import ENCODER_NAME, Notice, Report

_SOURCE = Repository(
    f"sentence-transformers/{ENCODER_NAME}",
    "e8f8c211226b894fcb81acc59f3b34ba3efd5f42",
    fixes="Check the network (HTTPS_PROXY and HF_ENDPOINT are honoured), set "
    'provider.models.embedding, or set skills.embeddings to "off".',
)


def encoder_file(cache_dir: Path, report: Report) -> Path:
    path = cache_dir / f"{ENCODER_NAME}-Q8_0.gguf"
    try:
        if not path.is_file():
            with workspace(cache_dir, report) as scratch:
                # Another process may have fetched it while this one waited for the lock.
                if not path.is_file():
                    publish(_build(scratch / path.name, report), cache_dir)
    except OSError as error:
        raise ModelError(
            f"Could not store the embedded encoder in {cache_dir}: {error}. "
            "Make sure that the folder is writable and has 700 MB free."
        ) from error
    return path


def _build(target: Path, report: Report) -> Path:
    for filename in BERT_SOURCE_FILES:
        _SOURCE.download(filename, target.parent, report)
    report(Notice(f"Converting {_SOURCE.name} to GGUF. This happens only once."))
    convert_bert(target.parent, target)
    return target
