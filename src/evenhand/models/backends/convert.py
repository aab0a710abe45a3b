"""Converts safetensors to GGUF, for Llama-shaped models with SmolLM's tokenizer."""

import json
import logging
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import gguf
import numpy as np
from numpy.typing import NDArray

from evenhand.core.errors import InputError

_DTYPES = {"BF16": "<u2", "F16": "<f2", "F32": "<f4"}
_UNREADABLE = (
    *(FileNotFoundError, LookupError, ValueError, TypeError, AttributeError),
    gguf.QuantError,
)
_ELSEWHERE = (
    "Convert it with llama.cpp's convert_hf_to_gguf.py, and give the GGUF file as model.id."
)


def convert(folder: Path, target: Path, quantisation: str) -> None:
    """Convert a folder of safetensors to a GGUF file, whole or not at all."""
    logging.getLogger("gguf").setLevel(logging.ERROR)
    target.parent.mkdir(parents=True, exist_ok=True)
    partial = target.with_suffix(f".{os.getpid()}.partial")
    writer = gguf.GGUFWriter(partial, "llama", use_temp_file=True)
    try:
        config = json.loads((folder / "config.json").read_bytes())
        if config.get("model_type") != "llama" or config.get("rope_scaling"):
            raise InputError(f"{folder} is not a plain Llama model. {_ELSEWHERE}")
        _add_shape(writer, config)
        _add_tokenizer(writer, folder, config["vocab_size"])
        _add_tensors(writer, folder, config, quantisation)
        writer.write_header_to_file()
        writer.write_kv_data_to_file()
        writer.write_tensors_to_file()
        writer.close()
        partial.replace(target)
    except _UNREADABLE as error:
        said = f"{type(error).__name__}: {error}"[:300]
        raise InputError(f"{folder} cannot be converted ({said}). {_ELSEWHERE}") from None
    finally:
        writer.close()
        if writer.temp_file:
            writer.temp_file.close()
        partial.unlink(missing_ok=True)


def _add_shape(writer: gguf.GGUFWriter, config: dict[str, Any]) -> None:
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_rope_freq_base(config.get("rope_theta") or config["rope_parameters"]["rope_theta"])
    writer.add_rope_dimension_count(config["hidden_size"] // config["num_attention_heads"])
    writer.add_vocab_size(config["vocab_size"])


def _add_tokenizer(writer: gguf.GGUFWriter, folder: Path, size: int) -> None:
    tokenizer = json.loads((folder / "tokenizer.json").read_bytes())
    # Another way of splitting text would load and run, and give subtly wrong tokens.
    steps = (tokenizer["pre_tokenizer"] or {}).get("pretokenizers", [])
    if [step["type"] for step in steps] != ["Digits", "ByteLevel"]:
        raise InputError(f"{folder} does not use SmolLM's tokenizer. {_ELSEWHERE}")
    kinds = gguf.TokenType
    tokens = {number: (text, kinds.NORMAL) for text, number in tokenizer["model"]["vocab"].items()}
    for added in tokenizer["added_tokens"]:
        kind = kinds.CONTROL if added["special"] else kinds.USER_DEFINED
        tokens[added["id"]] = (added["content"], kind)
    rows = [tokens.get(number, (f"[PAD{number}]", kinds.UNUSED)) for number in range(size)]
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list([text for text, _ in rows])
    writer.add_token_types([kind for _, kind in rows])
    special = gguf.SpecialVocab(folder, load_merges=True)
    special.add_special_token["bos"] = False
    special.add_to_gguf(writer, quiet=True)


def _add_tensors(
    writer: gguf.GGUFWriter, folder: Path, config: dict[str, Any], quantisation: str
) -> None:
    kind = gguf.GGMLQuantizationType[quantisation]
    writer.add_file_type(gguf.LlamaFileType[f"MOSTLY_{quantisation}"])
    writer.add_quantization_version(gguf.GGML_QUANT_VERSION)
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    heads = {"q_proj": config["num_attention_heads"], "k_proj": config["num_key_value_heads"]}
    for name, tensor in _tensors(folder):
        if count := heads.get(name.split(".")[-2]):
            # llama.cpp rotates neighbouring pairs, where transformers rotates a head's two halves.
            halves = tensor.reshape(count, 2, -1, *tensor.shape[1:])
            tensor = halves.swapaxes(1, 2).reshape(tensor.shape)
        if (ours := names.get_name(name, try_suffixes=(".weight", ".bias"))) is None:
            raise KeyError(name)
        if tensor.ndim == 1:
            writer.add_tensor(ours, tensor)
        else:
            writer.add_tensor(ours, gguf.quantize(tensor, kind), raw_dtype=kind)


def _tensors(folder: Path) -> Iterator[tuple[str, NDArray[np.float32]]]:
    if not (paths := sorted(folder.glob("*.safetensors"))):
        raise InputError(f"{folder} holds no safetensors file. Name the folder that does.")
    for path in paths:
        data = np.memmap(path, mode="r")
        start = 8 + int.from_bytes(data[:8].tobytes(), "little")
        entries = json.loads(data[8:start].tobytes())
        for name in sorted(entries.keys() - {"__metadata__"}):
            entry = entries[name]
            first, last = entry["data_offsets"]
            values = np.array(data[start + first : start + last]).view(_DTYPES[entry["dtype"]])
            if entry["dtype"] == "BF16":
                values = (values.astype("<u4") << 16).view("<f4")
            yield name, values.astype(np.float32, copy=False).reshape(entry["shape"])
