"""Turns a Granite from safetensors into Q8_0 GGUF."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import gguf
import numpy as np
from numpy.typing import NDArray

GRANITE_SOURCE_FILES = ("config.json", "chat_template.jinja", "tokenizer.json", "model.safetensors")

Tensor = NDArray[np.float32]


def granite(source: Path, target: Path) -> None:
    """A Granite 4 whose layers are all attention: a Llama with four scale factors."""
    config = _read_json(source / "config.json")
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.GRANITE, config["num_hidden_layers"])
    head_size = config["hidden_size"] // config["num_attention_heads"]
    with _writing(target, config) as writer:
        writer.add_head_count_kv(config["num_key_value_heads"])
        writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
        writer.add_rope_freq_base(config["rope_theta"])
        writer.add_attention_scale(config["attention_multiplier"])
        writer.add_embedding_scale(config["embedding_multiplier"])
        writer.add_residual_scale(config["residual_multiplier"])
        writer.add_logit_scale(config["logits_scaling"])
        _add_bpe_tokenizer(writer, source, config)
        for part, tensor in _as_in_llama(read_safetensors(source / "model.safetensors")):
            name = names[part] + ".weight"
            if name.endswith(("attn_q.weight", "attn_k.weight")):
                tensor = _interleave_halves(tensor, head_size)
            # llama.cpp needs the norm vectors at full precision.
            _add_tensor(writer, name, tensor, quantized=tensor.ndim > 1)


@contextmanager
def _writing(target: Path, config: dict[str, Any]) -> Iterator[gguf.GGUFWriter]:
    writer = gguf.GGUFWriter(target, "granite")
    writer.add_file_type(gguf.LlamaFileType.MOSTLY_Q8_0)
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(config["num_attention_heads"])
    yield writer
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def _as_in_llama(tensors: Iterator[tuple[str, Tensor]]) -> Iterator[tuple[str, Tensor]]:
    """Granite keeps a layer's gate and up projections in one tensor."""
    for name, tensor in tensors:
        layer, _, part = name.removesuffix(".weight").partition(".shared_mlp.")
        if part == "input_linear":
            gate, up = np.split(tensor, 2)
            yield f"{layer}.mlp.gate_proj", gate
            yield f"{layer}.mlp.up_proj", up
        else:
            yield f"{layer}.mlp.down_proj" if part else layer, tensor


def _add_bpe_tokenizer(writer: gguf.GGUFWriter, source: Path, config: dict[str, Any]) -> None:
    tokenizer = _read_json(source / "tokenizer.json")
    vocabulary, merges = tokenizer["model"]["vocab"], tokenizer["model"]["merges"]
    tokens = sorted(vocabulary, key=vocabulary.get)
    # Those that are not special, such as <tool_call>, are one token too, but show in the output.
    added = {
        token["content"]: gguf.TokenType.CONTROL
        if token["special"]
        else gguf.TokenType.USER_DEFINED
        for token in tokenizer["added_tokens"]
    }
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("dbrx")  # llama.cpp's name for this way of splitting text into words.
    writer.add_token_list(tokens)
    writer.add_token_types([added.get(token, gguf.TokenType.NORMAL) for token in tokens])
    writer.add_token_merges([pair if isinstance(pair, str) else " ".join(pair) for pair in merges])
    writer.add_bos_token_id(config["bos_token_id"])
    writer.add_eos_token_id(config["eos_token_id"])
    writer.add_add_bos_token(False)
    writer.add_chat_template((source / "chat_template.jinja").read_text("utf-8"))


def _add_tensor(writer: gguf.GGUFWriter, name: str, tensor: Tensor, *, quantized: bool) -> None:
    kind = gguf.GGMLQuantizationType.Q8_0 if quantized else gguf.GGMLQuantizationType.F32
    writer.add_tensor(name, gguf.quantize(tensor, kind), raw_dtype=kind)


def _interleave_halves(tensor: Tensor, head_size: int) -> Tensor:
    """Rotary positions pair a head's two halves in Transformers, but neighbours in llama.cpp."""
    rows = np.arange(len(tensor)).reshape(-1, 2, head_size // 2)
    return tensor[rows.transpose(0, 2, 1).ravel()]


def _read_json(path: Path) -> Any:
    return json.loads(path.read_bytes())


def read_safetensors(path: Path) -> Iterator[tuple[str, Tensor]]:
    with path.open("rb") as file:
        header = json.loads(file.read(int.from_bytes(file.read(8), "little")))
        header.pop("__metadata__", None)
        data_start = file.tell()
        for name, entry in header.items():
            begin, end = entry["data_offsets"]
            # Mapped, so that a large tensor need not fit in memory.
            data = np.asarray(np.memmap(file, np.uint8, "r", data_start + begin, end - begin))
            if entry["dtype"] == "BF16":
                # numpy has no bfloat16, which is the upper half of a float32.
                bits = data.view("<u2").astype(np.uint32)
                bits <<= 16
                yield name, bits.view(np.float32).reshape(entry["shape"])
            elif entry["dtype"] == "F32":
                yield name, data.view(np.float32).reshape(entry["shape"])
            elif not name.endswith("position_ids"):
                raise ValueError(f"{name} is stored as {entry['dtype']}, not BF16 or F32")
