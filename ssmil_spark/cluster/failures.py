"""Turning the failure of a Spark job, with its stack traces, into one line."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

from ssmil_spark.errors import ClusterError, InputError, SSMError

_OURS = re.compile(r"ssmil_spark\.[\w.]*\.(InputError|UserFault|ClusterError): (.*)")
_MISSING = re.compile(r"ModuleNotFoundError: No module named '([\w.]+)'")
_CAUSE = re.compile(
    r"^\s*(?:Caused by: |: )?(?:[\w$]+\.)*(\w*(?:Error|Exception)\b.*)", re.MULTILINE
)


def known_failure(error: BaseException) -> SSMError | None:
    """The error that an executor raised on purpose or for lack of a library, if it did."""
    text = str(error)
    if ours := _OURS.search(text):
        return (ClusterError if ours[1] == "ClusterError" else InputError)(ours[2])
    if missing := _MISSING.search(text):
        return ClusterError(
            f"the executors' Python lacks {missing[1].partition('.')[0]}: install it there, "
            "or ship an environment with --archives"
        )
    return None


def root_cause(error: BaseException) -> str:
    text = str(error).strip()
    causes = _CAUSE.findall(text)
    first_line = text.partition("\n")[0]
    return (causes[-1] if causes else f"{type(error).__name__}: {first_line}")[:500]


@contextmanager
def explained() -> Iterator[None]:
    """Around a Spark action: raise an executor's known failure as itself."""
    try:
        yield
    except SSMError:
        raise
    except Exception as error:
        if known := known_failure(error):
            raise known from None
        raise
