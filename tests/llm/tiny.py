"""Models with random weights, for tests that need one to run but not to make sense."""

import json
import tempfile
from pathlib import Path

import numpy as np

from aidaemon.llm.embedded import convert

CHAT = (
    "{% for m in messages %}<|im_start|>{{ m.role }}\n{{ m.content }}<|im_end|>\n{% endfor %}"
    "{% if add_generation_prompt %}<|im_start|>assistant\n{% endif %}"
)
_WIDTH = 32
_SPECIAL = ["<|im_start|>", "<|im_end|>"]
# One for each ASCII character. Byte-level BPE writes a space as Ġ, and a line end as Ċ.
_TOKENS = [*_SPECIAL, *map(chr, range(33, 127)), "Ġ", "Ċ", "ĠĠ"]
_SQUARES = [*(f"self_attn.{x}_proj" for x in "qkvo"), "shared_mlp.output_linear"]
_SHAPES = {
    "model.embed_tokens": (len(_TOKENS), _WIDTH),
    "model.norm": (_WIDTH,),
    "model.layers.0.input_layernorm": (_WIDTH,),
    "model.layers.0.post_attention_layernorm": (_WIDTH,),
    "model.layers.0.shared_mlp.input_linear": (2 * _WIDTH, _WIDTH),
    **{f"model.layers.0.{name}": (_WIDTH, _WIDTH) for name in _SQUARES},
}
_GRANITE = {f"{name}.weight": shape for name, shape in _SHAPES.items()}
_CONFIG = {
    "max_position_embeddings": 8192,
    "num_hidden_layers": 1,
    "hidden_size": _WIDTH,
    "intermediate_size": _WIDTH,
    "num_attention_heads": 1,
    "num_key_value_heads": 1,
    "rms_norm_eps": 1e-5,
    "rope_theta": 10_000.0,
    **{f"{name}_multiplier": 1.0 for name in ("attention", "embedding", "residual")},
    "logits_scaling": 1.0,
    "bos_token_id": 0,
    "eos_token_id": 1,
}
_TOKENIZER = {
    "model": {"vocab": {token: at for at, token in enumerate(_TOKENS)}, "merges": ["Ġ Ġ"]},
    "added_tokens": [{"content": token, "special": True} for token in _SPECIAL],
}

PIECES = {"▁": -3, "▁a": -4, "▁ab": -5, "a": -6, "b": -6, "bc": -4, "c": -9, "▁é": -5, "s": -6}
_BERT_WIDTH = 48
_BERT_LAYER = {
    **dict.fromkeys(
        [f"attention.self.{part}" for part in ("query", "key", "value")], (_BERT_WIDTH, _BERT_WIDTH)
    ),
    "attention.output.dense": (_BERT_WIDTH, _BERT_WIDTH),
    "attention.output.LayerNorm": (_BERT_WIDTH,),
    "intermediate.dense": (2 * _BERT_WIDTH, _BERT_WIDTH),
    "output.dense": (_BERT_WIDTH, 2 * _BERT_WIDTH),
    "output.LayerNorm": (_BERT_WIDTH,),
}
_BERT = {
    **{
        f"embeddings.{kind}_embeddings.weight": (128, _BERT_WIDTH)
        for kind in ("word", "position", "token_type")
    },
    **{f"embeddings.LayerNorm.{kind}": (_BERT_WIDTH,) for kind in ("weight", "bias")},
    **{f"encoder.layer.0.{name}.weight": shape for name, shape in _BERT_LAYER.items()},
    **{f"encoder.layer.0.{name}.bias": shape[:1] for name, shape in _BERT_LAYER.items()},
}


def write_tiny_model(target: Path, template: str = CHAT) -> Path:
    with tempfile.TemporaryDirectory() as folder:
        source = Path(folder)
        (source / "config.json").write_text(json.dumps(_CONFIG))
        (source / "tokenizer.json").write_text(json.dumps(_TOKENIZER))
        (source / "chat_template.jinja").write_text(template)
        (source / "model.safetensors").write_bytes(_safetensors(_GRANITE))
        convert.granite(source, target)
    return target


def tiny_encoder_source() -> dict[str, bytes]:
    """The files that the hub has of it."""
    marks = [[mark, 0] for mark in ("<s>", "<pad>", "</s>", "<unk>")]
    tokenizer = {"model": {"vocab": [*marks, *PIECES.items()]}}
    return {
        "tokenizer.json": json.dumps(tokenizer).encode(),
        "model.safetensors": _safetensors(_BERT),
    }


def _safetensors(shapes: dict[str, tuple[int, ...]]) -> bytes:
    rng, entries, data = np.random.default_rng(0), {}, b""
    for name, shape in shapes.items():
        tensor = rng.normal(0, 0.1, shape).astype("<f4").tobytes()
        span = [len(data), len(data) + len(tensor)]
        entries[name] = {"dtype": "F32", "shape": shape, "data_offsets": span}
        data += tensor
    header = json.dumps(entries).encode()
    return len(header).to_bytes(8, "little") + header + data
