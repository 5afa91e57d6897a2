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
from collections.abc import Sequence
from pathlib import Path

import pyarrow as pa
from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESSIV
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from ssmil_spark.errors import InputError
from ssmil_spark.io.checks import file_name
from ssmil_spark.io.columns import FILE

log = logging.getLogger(__name__)

KEY_VARIABLE = "SSMIL_KEY_FILE"
_HOW_TO_NAME = f"with --key-file or {KEY_VARIABLE}"
_KEY_BYTES = 32
_PREFIX = "ssmil-"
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
        self._cipher = AESSIV(hmac.digest(key, b"pseudonyms", "sha512"))
        self._digest_key = hmac.digest(key, b"digests", "sha256")

    @classmethod
    def load(cls, path: Path) -> "Pseudonyms":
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
    def load_or_create(cls, path: Path) -> "Pseudonyms":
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
        code = pseudonym[len(_PREFIX) :].replace("-", "").upper()
        try:
            padded = self._cipher.decrypt(base64.b32decode(code + "=" * (-len(code) % 8)), None)
        except (InvalidTag, ValueError):
            return None
        return padded.rstrip(b"\0")[:-1].decode()

    def digest(self, text: str) -> str:
        return hmac.digest(self._digest_key, text.encode(), "sha256")[:8].hex()


def short_name(pseudonym: str) -> str:
    """The part that the page shows."""
    return pseudonym.removeprefix(_PREFIX)[:9]


def is_pseudonym(ids: Column) -> Column:
    return ids.rlike(f"(?i)^{_PREFIX}[a-z2-7]{{4}}-[a-z2-7]{{4}}(-|$)")


def with_real_ids(rows: DataFrame, columns: Sequence[str], key_file: str | None) -> DataFrame:
    """Turn back the pseudonyms in `columns`. People gave these verdicts, so they are few."""
    cells = rows.select(F.explode(F.array(*columns)).alias("id"), FILE)
    files = {row["id"]: row[FILE] for row in cells.where(is_pseudonym(F.col("id"))).collect()}
    path = key_path(key_file)
    if not path.exists():
        raise InputError(
            f"{file_name(min(files.values()))} holds pseudonyms, and there is no key at {path}: "
            f"name the key that made the page {_HOW_TO_NAME}"
        )
    pseudonyms = Pseudonyms.load(path)
    real = {hidden: pseudonyms.reveal(hidden) for hidden in files}
    if unknown := sorted(hidden for hidden in real if real[hidden] is None):
        raise InputError(
            f"{file_name(files[unknown[0]])} has pseudonyms that were edited or made under another "
            f"key than {path}, such as {short_name(unknown[0])}: "
            f"name the key that made the page {_HOW_TO_NAME}"
        )
    table = pa.table({"_hidden": list(real), "_real": list(real.values())})
    known = F.broadcast(rows.sparkSession.createDataFrame(table))
    for name in columns:
        joined = rows.join(known, F.col(name) == F.col("_hidden"), "left")
        rows = joined.withColumn(name, F.coalesce("_real", name)).drop("_hidden", "_real")
    return rows
