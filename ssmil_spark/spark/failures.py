"""Turning the failure of a Spark job, with its stack traces, into one line.

The commands' tasks and a fit's workers return their errors as values. A lazy DataFrame cannot, nor
can a worker that fails to reach the driver, and of those Spark gives only the text.
"""

import re
from collections.abc import Iterator
from contextlib import contextmanager

from ssmil_spark.errors import ClusterError, InputError, SSMError

INPUT_CHANGED = "the input changed while it was in use: run again on data that stays the same"

_OURS = re.compile(r"ssmil_spark\.[\w.]*\.(InputError|UserFault|ClusterError): (.*)")
_MISSING = re.compile(r"ModuleNotFoundError: No module named '([\w.]+)'")
_CANCELLED = re.compile(r"Job \d+ cancelled")
_CAUSE = re.compile(
    r"^\s*(?:Caused by: |: )?(?:[\w$]+\.)*(\w*(?:Error|Exception)\b.*)", re.MULTILINE
)


def known_failure(error: BaseException | str) -> SSMError | None:
    """The package's own error for a failure whose cause and fix are known."""
    text = _text_of(error)
    if ours := _OURS.search(text):
        return (ClusterError if ours[1] == "ClusterError" else InputError)(ours[2])
    if missing := _MISSING.search(text):
        return ClusterError(
            f"the executors' Python lacks {missing[1].partition('.')[0]}: install it there, "
            "or ship an environment with --archives"
        )
    if "FILE_NOT_EXIST" in text:
        return InputError(INPUT_CHANGED)
    if _CANCELLED.search(text):
        return ClusterError("the Spark job was cancelled, or its application was stopped")
    return None


def root_cause(error: BaseException | str) -> str:
    text = _text_of(error).strip()
    if "Python worker exited unexpectedly" in text:
        return "a Python process ended, which is often for lack of memory"
    causes = _CAUSE.findall(text)
    kind = "" if isinstance(error, str) else f"{type(error).__name__}: "
    return (causes[-1] if causes else kind + text.partition("\n")[0])[:500]


def _text_of(error: BaseException | str) -> str:
    try:
        return str(error)
    except Exception:  # a Java error's text is fetched from the JVM
        return "Spark's JVM has ended"


@contextmanager
def explained() -> Iterator[None]:
    """Around a Spark action: raise an executor's known failure as itself."""
    try:
        yield
    except SSMError:
        raise
    except ImportError:  # the driver's own
        raise
    except Exception as error:
        if known := known_failure(error):
            raise known from None
        raise
