"""Reading safetensors and writing GGUF, as the conversion of any model needs."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import gguf
import numpy as np
from numpy.typing import NDArray

Tensor = NDArray[np.float32]


def read_json(path: Path) -> Any:
    return json.loads(path.read_bytes())


def read_safetensors(path: Path) -> Iterator[tuple[str, Tensor]]:
    with path.open("rb") as file:
        header = json.loads(file.read(int.from_bytes(file.read(8), "little")))
        header.pop("__metadata__", None)
        data_start = file.tell()
        for name, entry in header.items():
            begin, end = entry["data_offsets"]
            file.seek(data_start + begin)
            data = file.read(end - begin)
            if entry["dtype"] == "BF16":
                # numpy has no bfloat16, which is the upper half of a float32.
                bits = np.frombuffer(data, "<u2").astype(np.uint32)
                bits <<= 16
                yield name, bits.view(np.float32).reshape(entry["shape"])
            elif entry["dtype"] == "F32":
                yield name, np.frombuffer(data, np.float32).reshape(entry["shape"])
            elif not name.endswith("position_ids"):
                raise ValueError(f"{name} is stored as {entry['dtype']}, not BF16 or F32")


def add_dimensions(writer: gguf.GGUFWriter, config: dict[str, Any]) -> None:
    writer.add_file_type(gguf.LlamaFileType.MOSTLY_Q8_0)
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(config["num_attention_heads"])


def add_tensor(writer: gguf.GGUFWriter, name: str, tensor: Tensor, *, quantized: bool) -> None:
    kind = gguf.GGMLQuantizationType.Q8_0 if quantized else gguf.GGMLQuantizationType.F32
    writer.add_tensor(name, gguf.quantize(tensor, kind), raw_dtype=kind)


def finish(writer: gguf.GGUFWriter) -> None:
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
