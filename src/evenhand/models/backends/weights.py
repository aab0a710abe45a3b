"""Finds an embedded model's GGUF file, and says exactly what it holds."""

from pathlib import Path

from evenhand.config.model import Model
from evenhand.core.cache import cache_folder, file_digest, remembered
from evenhand.core.context import context
from evenhand.core.errors import InputError, Outage
from evenhand.core.hashing import sha256, sha256_json
from evenhand.core.records.calls import Identity
from evenhand.data.tables.hub_faults import why_unreachable

_SOURCE_FILES = ("*.safetensors", "*.json", "merges.txt", "chat_template.jinja")


def local_weights(model: Model, root: Path) -> Path | None:
    """Return the file or folder that `id` names, or None where it names a hub repo."""
    path = root / Path(model.id).expanduser()
    if path.exists():
        return path
    if model.id.endswith(".gguf") or model.id.count("/") != 1 or model.id[0] in "./~":
        raise InputError(
            f"model.id: there is no {model.id}. Give a GGUF file, a folder of safetensors, "
            "or a hub repo such as HuggingFaceTB/SmolLM2-135M-Instruct."
        )
    return None


def weights_digest(path: Path) -> str:
    """Hash a GGUF file or a safetensors folder, once for each version of a file."""
    if path.is_file():
        return file_digest(path)
    files = sorted({file for pattern in _SOURCE_FILES for file in path.glob(pattern)})
    return sha256_json({file.name: weights_digest(file) for file in files})


def gguf_path(model: Model, root: Path) -> Path:
    """Return a model's GGUF file. The first time, fetch and convert the weights."""
    local = local_weights(model, root)
    if local and local.is_file():
        return local
    if model.file and not local:
        return _fetch(model, (model.file,)) / model.file
    quantisation = model.quantisation or "F16"
    source = weights_digest(local) if local else [model.id, model.revision]
    path = cache_folder() / "models" / f"{sha256_json(source)[:16]}-{quantisation}.gguf"
    if not path.exists():
        from evenhand.models.backends.convert import convert

        folder = local or _fetch(model, _SOURCE_FILES)
        context().warn(f"Converting {model.id} to GGUF ({quantisation}), once.")
        convert(folder, path, quantisation)
    return path


def gguf_identity(path: Path) -> Identity:
    """Read what a GGUF file holds, once for each version of it."""
    return remembered(path, "identity", _read_identity, Identity)


def _read_identity(path: Path) -> Identity:
    import gguf

    try:
        fields = gguf.GGUFReader(path).fields
    except (ValueError, IndexError, KeyError) as error:
        raise InputError(
            f"{path} is no whole GGUF file ({error}). Fetch or make it again."
        ) from None
    names = ("model", "pre", "tokens", "merges", "bos_token_id", "eos_token_id", "add_bos_token")
    tokenizer = [fields.get(f"tokenizer.ggml.{name}") for name in names]
    template, kind = fields.get("tokenizer.chat_template"), fields.get("general.file_type")
    kinds = {one.value: one.name.partition("_")[2] for one in gguf.LlamaFileType}
    return Identity(
        digest=weights_digest(path),
        quantisation=kinds.get(kind.contents()) if kind else None,
        template_sha256=sha256(template.contents().encode() if template else b""),
        tokenizer_sha256=sha256_json([field and field.contents() for field in tokenizer]),
    )


def _fetch(model: Model, patterns: tuple[str, ...]) -> Path:
    from huggingface_hub import snapshot_download

    try:
        folder = Path(
            snapshot_download(model.id, revision=model.revision, allow_patterns=list(patterns))
        )
    except Exception as error:  # The errors of its HTTP library are among them.
        if reason := why_unreachable(error):
            raise Outage(f"{model.id} could not be fetched from Hugging Face. {reason}") from None
        said = str(error).partition("\n")[0] or type(error).__name__
        raise Outage(
            f"{model.id} could not be fetched from Hugging Face: {said} "
            "Check the network, and the model file's id and revision."
        ) from None
    if not any(folder.glob(patterns[0])):
        raise InputError(f"{model.id} has no {patterns[0]}. Name its GGUF file in model.file.")
    return folder
