"""The paper's five comparison methods and a TF-IDF rival. They run on one machine.

This module alone can be imported without scikit-learn.
"""

from ssmil_spark.errors import InputError

PAPER_BASELINES = ("CCE", "miGraph", "miFV", "miVLAD", "WELLSVM")
RIVAL, ENCODED_RIVAL = "TF-IDF", "TF-IDF+encoder"
SEMI_SUPERVISED = "WELLSVM"
TEXT_KEYWORDS = 1000  # the five need dense rows, so of a text they see the most frequent words
# Each limit keeps a method within a few gigabytes and some minutes a fold.
_MAX_MESSAGES = 1_000_000
_MAX_CELLS = 50_000_000
_MAX_KERNEL_USERS = 12_000
_MAX_GRAPH_MESSAGES = 150_000


def check_size(name: str, users: int, messages: int, width: int) -> None:
    """The counts are of the users that this method reads: WELLSVM alone reads unlabelled ones."""
    limits = [("messages", messages, _MAX_MESSAGES)]
    if name != RIVAL:
        limits.append(("messages × features", messages * width, _MAX_CELLS))
    if name in ("CCE", "miGraph", "WELLSVM"):
        limits.append(("users", users, _MAX_KERNEL_USERS))
    if name == "miGraph":
        limits.append(("messages", messages, _MAX_GRAPH_MESSAGES))
    for what, found, limit in limits:
        if found > limit:
            raise InputError(
                f"{name} runs on one machine and takes at most {limit:,} {what}, not {found:,}: "
                "evaluate on a sample of users, or name the other methods after --baselines"
            )
