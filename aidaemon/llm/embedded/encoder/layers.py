"""Runs the layers: with ONNX Runtime, or with numpy on a Python that it has no wheels for."""

import os
from collections.abc import Callable
from importlib.util import find_spec
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from aidaemon.llm.embedded.encoder import EPSILON, HEADS

Floats = NDArray[np.float32]
# From a row for each token, to a row for each token.
Layers = Callable[[Floats], Floats]


def load(path: Path) -> Layers:
    return with_runtime(path) if find_spec("onnxruntime") else with_numpy(path)


def with_runtime(path: Path) -> Layers:
    # Its builds report to Microsoft, unless this is set before they are loaded.
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    import onnxruntime

    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    # Several threads for one short text mostly wait for each other.
    options.intra_op_num_threads = 1
    # The graph is made of fused operators already.
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    # It would keep a plan for each length of text.
    options.enable_mem_pattern = False
    session = onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])

    def run(rows: Floats) -> Floats:
        given = {"rows": rows[None], "places": np.arange(len(rows))}
        result: Floats = session.run(None, given)[0][0]
        return result

    return run


def with_numpy(path: Path) -> Layers:
    """The graph of `weights`, in floats: slower, and four times the memory for its weights."""
    import onnx

    weights = {t.name: onnx.numpy_helper.to_array(t) for t in onnx.load(path).graph.initializer}
    for name in [name.removesuffix(".scale") for name in weights if name.endswith(".scale")]:
        weights[f"{name}.weight"] = weights.pop(f"{name}.steps") * weights[f"{name}.scale"]
    count = sum(name.endswith(".qkv.weight") for name in weights)

    def dense(x: Floats, name: str) -> Floats:
        result: Floats = x @ weights[f"{name}.weight"] + weights[f"{name}.bias"]
        return result

    def normed(x: Floats, name: str) -> Floats:
        x = (x - x.mean(-1, keepdims=True)) / np.sqrt(x.var(-1, keepdims=True) + EPSILON)
        result: Floats = x * weights[f"{name}.gain"] + weights[f"{name}.shift"]
        return result

    def run(rows: Floats) -> Floats:
        x = normed(rows + weights["positions"][: len(rows)], "first")
        for layer in range(count):
            attended = _attention(dense(x, f"{layer}.qkv"))
            x = normed(x + dense(attended, f"{layer}.mix"), f"{layer}.mix")
            x = normed(x + dense(_gelu(dense(x, f"{layer}.up")), f"{layer}.down"), f"{layer}.down")
        return x

    return run


def _attention(qkv: Floats) -> Floats:
    queries, keys, values = qkv.reshape(len(qkv), 3, HEADS, -1).transpose(1, 2, 0, 3)
    scores = queries @ keys.mT / keys.shape[-1] ** 0.5
    shares = np.exp(scores - scores.max(-1, keepdims=True))
    heads: Floats = shares / shares.sum(-1, keepdims=True) @ values
    return heads.transpose(1, 0, 2).reshape(len(qkv), -1)


def _gelu(x: Floats) -> Floats:
    """By the usual approximation, since numpy has no erf."""
    result: Floats = 0.5 * x * (1 + np.tanh(0.7978846 * (x + 0.044715 * x * x * x)))
    return result
