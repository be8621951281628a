"""Turns a Llama model with a byte-level BPE tokenizer from safetensors into Q8_0 GGUF."""

from pathlib import Path
from typing import Any

import gguf
import numpy as np

from aidaemon.llm.embedded.convert import (
    Tensor,
    add_dimensions,
    add_tensor,
    finish,
    read_json,
    read_safetensors,
)

LLAMA_SOURCE_FILES = ("config.json", "tokenizer_config.json", "tokenizer.json", "model.safetensors")


def convert_llama(source: Path, target: Path, *, pre_tokenizer: str) -> None:
    """`pre_tokenizer` is llama.cpp's name for the way the model splits text into words."""
    config = read_json(source / "config.json")
    writer = gguf.GGUFWriter(target, "llama")
    _add_architecture(writer, config)
    _add_tokenizer(writer, source, config, pre_tokenizer)
    _add_weights(writer, source, config)
    finish(writer)


def _add_architecture(writer: gguf.GGUFWriter, config: dict[str, Any]) -> None:
    add_dimensions(writer, config)
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_rope_freq_base(config["rope_theta"])


def _add_tokenizer(
    writer: gguf.GGUFWriter, source: Path, config: dict[str, Any], pre_tokenizer: str
) -> None:
    tokenizer = read_json(source / "tokenizer.json")
    vocabulary, merges = tokenizer["model"]["vocab"], tokenizer["model"]["merges"]
    tokens = sorted(vocabulary, key=vocabulary.get)
    special = {token["content"] for token in tokenizer["added_tokens"] if token["special"]}
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre(pre_tokenizer)
    writer.add_token_list(tokens)
    writer.add_token_types(
        [gguf.TokenType.CONTROL if token in special else gguf.TokenType.NORMAL for token in tokens]
    )
    writer.add_token_merges([pair if isinstance(pair, str) else " ".join(pair) for pair in merges])
    writer.add_bos_token_id(config["bos_token_id"])
    writer.add_eos_token_id(config["eos_token_id"])
    writer.add_add_bos_token(False)  # The chat template writes it.
    writer.add_chat_template(read_json(source / "tokenizer_config.json")["chat_template"])


def _add_weights(writer: gguf.GGUFWriter, source: Path, config: dict[str, Any]) -> None:
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    head_size = config["hidden_size"] // config["num_attention_heads"]
    for source_name, tensor in read_safetensors(source / "model.safetensors"):
        name = names[source_name.removesuffix(".weight")] + ".weight"
        if name.endswith(("attn_q.weight", "attn_k.weight")):
            tensor = _interleave_halves(tensor, head_size)
        # llama.cpp needs the norm vectors at full precision.
        add_tensor(writer, name, tensor, quantized=tensor.ndim > 1)


def _interleave_halves(tensor: Tensor, head_size: int) -> Tensor:
    """Rotary positions pair a head's two halves in Transformers, but neighbours in llama.cpp."""
    rows = np.arange(len(tensor)).reshape(-1, 2, head_size // 2)
    return tensor[rows.transpose(0, 2, 1).ravel()]
