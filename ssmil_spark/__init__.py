"""Semi-supervised multi-instance learning on Spark (Wang, Zhao and Ye, 2018)."""

from importlib import import_module
from typing import Any

# Resolved on first use, so that executors and the maths load only what they need.
_HOMES = {
    "InputError": "errors",
    "KeywordVectorizer": "ml.vectorizer",
    "KeywordVectorizerModel": "ml.vectorizer",
    "SSMBagClassifier": "sklearn",
    "SSMClassifier": "ml.classifier",
    "SSMError": "errors",
    "SSMModel": "ml.fitted",
    "UserEvaluator": "ml.evaluator",
    "read_labels": "ml.readers",
    "read_messages": "ml.readers",
    "with_user_folds": "ml.user_folds",
}
# A star import must work without scikit-learn.
__all__ = [name for name, home in _HOMES.items() if home != "sklearn"]


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
