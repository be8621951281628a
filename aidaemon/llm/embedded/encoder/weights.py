"""Fetches the encoder and converts it, in a child process that ends afterwards."""

import json
import sqlite3
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import helper

from aidaemon.core.child_main import send
from aidaemon.llm.embedded.cache import fetched, publish
from aidaemon.llm.embedded.convert import Tensor, read_safetensors
from aidaemon.llm.embedded.encoder import (
    EPSILON,
    HEADS,
    LAYERS_FILE,
    MAX_TOKENS,
    NAME,
    TOKENS_FILE,
    tokens,
)
from aidaemon.llm.embedded.hub import Repository

_SOURCE = Repository(
    f"sentence-transformers/{NAME}",
    "e8f8c211226b894fcb81acc59f3b34ba3efd5f42",
    fixes="Check the network (HTTPS_PROXY and HF_ENDPOINT are honoured), set "
    'provider.models.embedding, or set skills.embeddings to "off".',
)
# Without VNNI, x86 adds two products of a byte and a weight in 16 bits: 2 * 255 * 64 just fits.
_STEPS = 64
# GELU gives nothing further below zero than this.
_GELU_DIP = 0.2
# The operators that ONNX Runtime adds to the standard's.
_FUSED = "com.microsoft"


def fetch(folder: Path) -> None:
    def make(scratch: Path) -> Path:
        for filename in ("tokenizer.json", "model.safetensors"):
            _SOURCE.download(filename, scratch, send)
        send(f"Converting {_SOURCE.name}. This happens only once.")
        try:
            convert(scratch, scratch)
        except sqlite3.OperationalError as error:  # How SQLite reports a full disk.
            raise OSError(error) from error
        for superseded in folder.glob(f"{NAME}-*"):
            superseded.unlink()
        # The layers come last, and so tell that both are there.
        publish(scratch / TOKENS_FILE, folder)
        return scratch / LAYERS_FILE

    fetched([folder / LAYERS_FILE], make, send, "encoder", "700 MB")


def convert(source: Path, target: Path) -> None:
    tensors = dict(read_safetensors(source / "model.safetensors"))
    pieces = json.loads((source / "tokenizer.json").read_bytes())["model"]["vocab"]
    tokens.write(target / TOKENS_FILE, pieces, tensors["embeddings.word_embeddings.weight"])
    del pieces
    onnx.save(_Graph(tensors).model(), target / LAYERS_FILE)


class _Graph:
    """BERT's layers. `layers.with_numpy` reads the weights by the names given here."""

    def __init__(self, tensors: Mapping[str, Tensor]) -> None:
        self._tensors = tensors
        self._nodes: list[onnx.NodeProto] = []
        self._weights: list[onnx.TensorProto] = []

    def model(self) -> onnx.ModelProto:
        positions = self._tensors["embeddings.position_embeddings.weight"][:MAX_TOKENS]
        positions = positions + self._tensors["embeddings.token_type_embeddings.weight"][0]
        x = self._node("Gather", self._weight("positions", positions), "places")
        x = self._normed("rows", x, "first", "embeddings")
        for layer in range(sum(name.endswith("query.bias") for name in self._tensors)):
            x = self._layer(x, layer)
        shape = (1, "tokens", positions.shape[1])
        rows, result = (
            helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, shape)
            for name in ("rows", x)
        )
        places = helper.make_tensor_value_info("places", onnx.TensorProto.INT64, ["tokens"])
        graph = helper.make_graph(self._nodes, NAME, [rows, places], [result], self._weights)
        versions = [helper.make_opsetid("", 17), helper.make_opsetid(_FUSED, 1)]
        return helper.make_model(graph, ir_version=8, opset_imports=versions)

    def _layer(self, x: str, layer: int) -> str:
        source = f"encoder.layer.{layer}"
        parts = [f"{source}.attention.self.{part}" for part in ("query", "key", "value")]
        qkv = self._dense(x, f"{layer}.qkv", *parts)
        self._nodes.append(helper.make_node("Split", [qkv], parts, axis=2))
        attended = self._node("MultiHeadAttention", *parts, domain=_FUSED, num_heads=HEADS)
        mixed = self._dense(attended, f"{layer}.mix", f"{source}.attention.output.dense")
        x = self._normed(mixed, x, f"{layer}.mix", f"{source}.attention.output")
        wide = self._dense(x, f"{layer}.up", f"{source}.intermediate.dense")
        wide = self._node("Gelu", wide, domain=_FUSED)
        narrow = self._dense_by_token(wide, f"{layer}.down", f"{source}.output.dense")
        return self._normed(narrow, x, f"{layer}.down", f"{source}.output")

    def _dense(self, x: str, name: str, *sources: str) -> str:
        steps, scale, bias = self._quantized(name, sources)
        return self._node("DynamicQuantizeMatMul", x, steps, scale, "", bias, domain=_FUSED)

    def _dense_by_token(self, x: str, name: str, *sources: str) -> str:
        """The input is rounded to one scale, and here one token's can dwarf all the others'."""
        steps, scale, bias = self._quantized(name, sources)
        least = self._weight(f"{name}.least", np.array(_GELU_DIP, np.float32))
        sizes = self._node("Max", self._node("ReduceMax", x, axes=[2]), least)
        x = self._node("Div", x, sizes)
        x = self._node("DynamicQuantizeMatMul", x, steps, scale, domain=_FUSED)
        return self._node("Add", self._node("Mul", x, sizes), bias)

    def _quantized(self, name: str, sources: Sequence[str]) -> tuple[str, str, str]:
        weight, bias = (
            np.concatenate([self._tensors[f"{source}.{kind}"] for source in sources])
            for kind in ("weight", "bias")
        )
        scale = abs(weight).max(axis=1) / _STEPS
        return (
            self._weight(f"{name}.steps", np.rint(weight.T / scale).astype(np.int8)),
            self._weight(f"{name}.scale", scale),
            self._weight(f"{name}.bias", bias),
        )

    def _normed(self, x: str, added: str, name: str, source: str) -> str:
        gain = self._weight(f"{name}.gain", self._tensors[f"{source}.LayerNorm.weight"])
        shift = self._weight(f"{name}.shift", self._tensors[f"{source}.LayerNorm.bias"])
        # The fused SkipLayerNormalization is several times slower.
        x = self._node("Add", x, added)
        return self._node("LayerNormalization", x, gain, shift, epsilon=EPSILON)

    def _weight(self, name: str, values: NDArray[Any]) -> str:
        self._weights.append(onnx.numpy_helper.from_array(values, name))
        return name

    def _node(self, kind: str, *inputs: str, domain: str = "", **attributes: Any) -> str:
        output = f"{kind}{len(self._nodes)}"
        self._nodes.append(helper.make_node(kind, inputs, [output], domain=domain, **attributes))
        return output
