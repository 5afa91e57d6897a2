"""Keyed pseudonyms for the ids on a review page, and the way back from a verdict file.

A pseudonym is the id under AES-SIV, so equal ids give equal pseudonyms, only the key turns one
back, and another key is always noticed. All of it happens on the driver: Spark never has the key.
"""

import base64
import hmac
import logging
import os
import secrets
import stat
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from ssmil_spark.errors import InputError
from ssmil_spark.io.cells import composed
from ssmil_spark.users.blocks import with_column

log = logging.getLogger(__name__)

KEY_VARIABLE = "SSMIL_KEY_FILE"
_HOW_TO_NAME = f"with `key_file` or {KEY_VARIABLE}"
_KEY_BYTES = 32
_PREFIX = "ssmil-"
_PSEUDONYM = f"(?i)^{_PREFIX}[a-z2-7]{{4}}-[a-z2-7]{{4}}(-|$)"
_PADDED_TO = 32  # bytes, so that a pseudonym does not give away the length of its id


def key_path(given: str | Path | None = None) -> Path:
    named = given or os.environ.get(KEY_VARIABLE)
    if not named:
        folder = Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config")
        return folder / "ssmil" / "pseudonym.key"
    if "://" in str(named):
        raise InputError(f"the key must be a file on the driver's own disk, not {named}")
    return Path(named).expanduser()


class Pseudonyms:
    def __init__(self, key: bytes) -> None:
        from cryptography.hazmat.primitives.ciphers.aead import AESSIV  # most runs need none

        self._cipher = AESSIV(hmac.digest(key, b"pseudonyms", "sha512"))
        self._digest_key = hmac.digest(key, b"digests", "sha256")

    @classmethod
    def load(cls, path: Path) -> Pseudonyms:
        try:
            key = bytes.fromhex(path.read_text(encoding="ascii"))
        except ValueError:
            key = b""
        if len(key) != _KEY_BYTES:
            raise InputError(f"{path} is not a pseudonym key: name the right file {_HOW_TO_NAME}")
        if path.stat().st_mode & stat.S_IROTH:
            log.warning("every user of this machine can read the key: run chmod o-r %s", path)
        return cls(key)

    @classmethod
    def load_or_create(cls, path: Path) -> Pseudonyms:
        if not path.exists():
            try:
                path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
                created = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600)
            except OSError as error:
                raise InputError(
                    f"cannot create the key {path} ({error.strerror}): name a file {_HOW_TO_NAME}"
                ) from None
            with os.fdopen(created, "w") as file:
                file.write(secrets.token_hex(_KEY_BYTES) + "\n")
        return cls.load(path)

    def hide(self, real_id: str) -> str:
        marked = real_id.encode() + b"\x80"
        padded = marked + bytes(-len(marked) % _PADDED_TO)
        code = base64.b32encode(self._cipher.encrypt(padded, None)).decode().rstrip("=").lower()
        return f"{_PREFIX}{code[:4]}-{code[4:8]}-{code[8:]}"

    def reveal(self, pseudonym: str) -> str | None:
        """None if this key did not make the pseudonym, or it was changed since."""
        from cryptography.exceptions import InvalidTag

        code = pseudonym[len(_PREFIX) :].replace("-", "").upper()
        try:
            padded = self._cipher.decrypt(base64.b32decode(code + "=" * (-len(code) % 8)), None)
        except InvalidTag, ValueError:
            return None
        return padded.rstrip(b"\0")[:-1].decode()

    def digest(self, text: str) -> str:
        return hmac.digest(self._digest_key, text.encode(), "sha256")[:8].hex()


def short_name(pseudonym: str) -> str:
    """The part that the page shows."""
    return pseudonym.removeprefix(_PREFIX)[:9]


def with_real_ids(rows: pa.Table, files: pa.ChunkedArray, key_file: str | None) -> pa.Table:
    """Turn back the pseudonyms among the ids. `files` says where each row is from."""
    for name in {"user_id", "message_id"} & set(rows.column_names):
        hidden = pc.match_substring_regex(rows[name], _PSEUDONYM).fill_null(False).combine_chunks()
        if hidden.true_count:
            found = zip(
                rows[name].filter(hidden).to_pylist(), files.filter(hidden).to_pylist(), strict=True
            )
            real = composed(pa.array(_revealed(list(found), key_path(key_file)), pa.string()))
            rows = with_column(
                rows, name, pc.replace_with_mask(rows[name].combine_chunks(), hidden, real)
            )
    return rows


def _revealed(found: list[tuple[str, str]], path: Path) -> list[str | None]:
    fix = f"name the key that made the page {_HOW_TO_NAME}"
    if not path.exists():
        raise InputError(f"{found[0][1]} holds pseudonyms, and there is no key at {path}: {fix}")
    pseudonyms = Pseudonyms.load(path)
    real = [pseudonyms.reveal(hidden) for hidden, _ in found]
    if None in real:
        hidden, file = found[real.index(None)]
        raise InputError(
            f"{file} has pseudonyms that were edited or made under another key than {path}, "
            f"such as {short_name(hidden)}: {fix}"
        )
    return real
