"""Turns a mean-pooled BERT with XLM-RoBERTa's tokenizer from safetensors into Q8_0 GGUF."""

import base64
from pathlib import Path
from typing import Any

import gguf

from aidaemon.llm.embedded.convert import (
    add_dimensions,
    add_tensor,
    finish,
    read_json,
    read_safetensors,
)

BERT_SOURCE_FILES = ("config.json", "tokenizer.json", "model.safetensors")


def convert_bert(source: Path, target: Path) -> None:
    config = read_json(source / "config.json")
    writer = gguf.GGUFWriter(target, "bert")
    add_dimensions(writer, config)
    writer.add_layer_norm_eps(config["layer_norm_eps"])
    writer.add_causal_attention(False)
    writer.add_pooling_type(gguf.PoolingType.MEAN)
    writer.add_token_type_count(config["type_vocab_size"])
    vocabulary_size = _add_tokenizer(writer, read_json(source / "tokenizer.json"))

    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.BERT, config["num_hidden_layers"])
    for source_name, tensor in read_safetensors(source / "model.safetensors"):
        if source_name.startswith("pooler."):
            continue
        part, _, kind = source_name.rpartition(".")
        name = names[part]
        if name == "token_embd":
            tensor = tensor[:vocabulary_size]
        quantized = tensor.ndim > 1 and name not in ("position_embd", "token_types")
        add_tensor(writer, f"{name}.{kind}", tensor, quantized=quantized)
    finish(writer)


def _add_tokenizer(writer: gguf.GGUFWriter, tokenizer: dict[str, Any]) -> int:
    tokens, scores = zip(*tokenizer["model"]["vocab"], strict=True)
    kinds = [gguf.TokenType.NORMAL] * len(tokens)
    for token in tokenizer["added_tokens"]:
        kinds[token["id"]] = gguf.TokenType.CONTROL
    kinds[tokenizer["model"]["unk_id"]] = gguf.TokenType.UNKNOWN
    normalizers = tokenizer["normalizer"].get("normalizers", [tokenizer["normalizer"]])
    writer.add_tokenizer_model("t5")  # llama.cpp's name for a unigram model.
    writer.add_tokenizer_pre("default")
    writer.add_token_list(tokens)
    writer.add_token_scores(scores)
    writer.add_token_types(kinds)
    writer.add_precompiled_charsmap(base64.b64decode(normalizers[0]["precompiled_charsmap"]))
    writer.add_add_space_prefix(True)
    writer.add_remove_extra_whitespaces(True)
    writer.add_bos_token_id(tokens.index("<s>"))
    writer.add_eos_token_id(tokens.index("</s>"))
    writer.add_sep_token_id(tokens.index("</s>"))
    writer.add_pad_token_id(tokens.index("<pad>"))
    writer.add_unk_token_id(tokens.index("<unk>"))
    writer.add_add_bos_token(True)
    writer.add_add_eos_token(True)
    return len(tokens)
