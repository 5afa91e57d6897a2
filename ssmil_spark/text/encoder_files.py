"""Finding a sentence encoder's files, and reading how sentence-transformers would run it."""

import hashlib
import json
from collections.abc import Callable
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from ssmil_spark.errors import InputError
from ssmil_spark.text.encoder import POOLINGS, Recipe, library

_EXACT = ("onnx/model.onnx", "model.onnx")
_QUANTIZED = ("onnx/model_quantized.onnx", "onnx/model_quint8_avx2.onnx", "model_quantized.onnx")
_TOKENIZER = "tokenizer.json"
# Not every mirror of the hub carries a model's own ONNX files, so those of the tested model come
# from the repository of its export. Both are held at the revisions that were tested.
_TESTED = "sentence-transformers/all-MiniLM-L6-v2", "1110a243fdf4706b3f48f1d95db1a4f5529b4d41"
_ITS_EXPORT = "Xenova/all-MiniLM-L6-v2", "751bff37182d3f1213fa05d7196b954e230abad9"
_LONGEST_WAIT_SECONDS = 86_400
_POOLING_FLAGS = {
    "pooling_mode_cls_token": "cls",
    "pooling_mode_max_tokens": "max",
    "pooling_mode_mean_tokens": "mean",
    "pooling_mode_mean_sqrt_len_tokens": "mean_sqrt_len_tokens",
    "pooling_mode_weightedmean_tokens": "weightedmean",
    "pooling_mode_lasttoken": "lasttoken",
}
_TOKENS_OF_FORMAT_1, _TOKENS_UNLESS_STATED = 256, 512


@dataclass(frozen=True)
class EncoderPin:
    """What a model keeps of its encoder, to find the very same one again."""

    name: str
    revision: str | None  # on the hub
    fingerprint: str
    as_in_format_1: bool = False  # the exact file, with little of its configuration


@dataclass(frozen=True)
class EncoderFiles:
    pin: EncoderPin
    model: Path
    tokenizer: Path
    recipe: Recipe

    @classmethod
    def find(cls, name: str, pinned: EncoderPin | None = None) -> EncoderFiles:
        """`name` is a folder, or a model on the Hugging Face hub with an optional @revision."""
        as_in_format_1 = pinned is not None and pinned.as_in_format_1
        wanted = _EXACT if as_in_format_1 else (*_QUANTIZED, *_EXACT)
        if Path(name).is_dir():
            name, revision = str(Path(name).resolve()), None
            settings = weights = Path(name)
        else:
            known = pinned.revision if pinned and pinned.name == name else None
            settings, weights = _download(name, known, wanted)
            revision = settings.name
        model = next((weights / file for file in wanted if (weights / file).is_file()), None)
        if model is None or not (tokenizer := weights / _TOKENIZER).is_file():
            raise InputError(
                f"the encoder {name} needs {_TOKENIZER} and one of {', '.join(wanted)}"
            )

        def read(file: str) -> Any:
            try:
                return json.loads(path.read_bytes()) if (path := settings / file).is_file() else {}
            except ValueError as error:
                raise InputError(f"{file} of the encoder {name} is not JSON: {error}") from None

        if as_in_format_1:
            first_token = read("1_Pooling/config.json").get("pooling_mode_cls_token")
            recipe = Recipe("cls" if first_token else "mean", _TOKENS_OF_FORMAT_1, masked=False)
            fingerprint = _digest(model)[:16]
        else:
            recipe = _recipe(name, read)
            parts = json.dumps([_digest(model), _digest(tokenizer), asdict(recipe)])
            fingerprint = hashlib.sha256(parts.encode()).hexdigest()[:32]
        if pinned is not None and fingerprint != pinned.fingerprint:
            raise InputError(f"{name} is not the encoder that this model was trained with")
        return cls(
            EncoderPin(name, revision, fingerprint, as_in_format_1), model, tokenizer, recipe
        )


def _recipe(name: str, read: Callable[[str], Any]) -> Recipe:
    def refuse(what: str) -> InputError:
        return InputError(f"the encoder {name} {what}, which is not supported: choose another")

    folders = {"Transformer": "", "Pooling": "1_Pooling", "Normalize": ""}
    for module in read("modules.json"):
        if (kind := module.get("type", "nameless").rpartition(".")[2]) not in folders:
            raise refuse(f"has a {kind} module")
        folders[kind] = module.get("path", "")
    pooling, whole = (
        read(f"{folders['Pooling']}/config.json"),
        read("config_sentence_transformers.json"),
    )
    flagged = [mode for flag, mode in _POOLING_FLAGS.items() if pooling.get(flag)]
    modes = pooling.get("pooling_mode") or flagged or "mean"
    mode = modes if isinstance(modes, str) else " and ".join(modes)
    if mode not in POOLINGS:
        raise refuse(f"pools by {mode}")
    prefix = (whole.get("prompts") or {}).get(whole.get("default_prompt_name"), "")
    if prefix and not pooling.get("include_prompt", True):
        raise refuse("leaves its prompt out of the pooling")

    transformer = read(str(Path(folders["Transformer"], "sentence_bert_config.json")))
    limits = (
        read("tokenizer_config.json").get("model_max_length"),
        read("config.json").get("max_position_embeddings") or _TOKENS_UNLESS_STATED,
    )
    tokens = transformer.get("max_seq_length") or min(filter(None, limits))
    lower_case = bool(transformer.get("do_lower_case"))
    return Recipe(mode, int(tokens), prefix, lower_case, whole.get("truncate_dim"))


def _digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _download(name: str, revision: str | None, wanted: tuple[str, ...]) -> tuple[Path, Path]:
    """The folders with the configuration, and with the first of the `wanted` files."""
    hub = library("huggingface_hub")
    library("huggingface_hub.utils").disable_progress_bars()
    # For a mirror this may be set to years, and a wait of over 24 days overflows the hub's client.
    constants: Any = library("huggingface_hub.constants")
    constants.HF_HUB_ETAG_TIMEOUT = min(constants.HF_HUB_ETAG_TIMEOUT, _LONGEST_WAIT_SECONDS)

    def fetch(repository: str, revision: str | None, *files: str) -> Path:
        return Path(
            hub.snapshot_download(repository, revision=revision, allow_patterns=list(files))
        )

    repository, _, asked = name.partition("@")
    revision = revision or asked or (_TESTED[1] if repository == _TESTED[0] else None)
    try:
        settings = fetch(repository, revision, "modules.json", "*config*.json")
        source = _ITS_EXPORT if (repository, revision) == _TESTED else (repository, settings.name)
        for file in wanted:
            if ((weights := fetch(*source, file, _TOKENIZER)) / file).is_file():
                break
    except Exception as error:  # the hub raises the errors of several HTTP libraries
        reason = str(error).strip().partition("\n")[0]
        raise InputError(
            f"the encoder {name} is not a folder, and could not be fetched from the hub: {reason}"
        ) from error
    return settings, weights
