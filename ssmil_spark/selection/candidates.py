"""The values that a search starts from, for each kind of data."""

import math
from dataclasses import replace

from ssmil_spark.selection.design import Design, Sample
from ssmil_spark.selection.settings import PAPER_SHARPNESS, Hyperparameters, Settings

# A and μ. A user's other messages tell what they write about, so their mean counts. Not so with
# a list of keywords, where most messages hold next to nothing.
_BLENDED, _SOFT, _SHARP = (2.0, 1 / 3), (2.0, 0.0), (PAPER_SHARPNESS, 0.0)
# Few labels give words small weights, and then it takes a sharp maximum to single out a post.
_SHARP_BLENDED, _LABELS_TO_SOFTEN = (PAPER_SHARPNESS, 0.5), 500
# The fewer the labels, the less the keywords can learn, and the more the encoder counts.
_ENCODER_WEIGHT, _FEW_LABELS = 0.5, 50
_WEIGHTINGS = {
    "numbers": ["counts"],
    "binary": ["tfidf", "pivoted", "presence"],
    "counts": ["tfidf", "pivoted", "presence", "counts"],
}
_L2_PER_SPREAD = 0.15
_L1_PER_ROOT_L2 = 0.2


def as_given(design: Design, settings: Settings) -> Hyperparameters:
    return Hyperparameters(
        weighting=settings.weighting or "counts",
        standardization=bool(settings.standardization),
        size_term=bool(settings.size_term),
        encoder_weight=_ENCODER_WEIGHT,
        l1=settings.l1 or 0.0,
        l2=settings.l2 or 0.0,
        nu=design.census.default_nu if settings.nu is None else settings.nu,
        a=settings.a or PAPER_SHARPNESS,
        b=settings.b,
        mean_weight=settings.mean_weight or 0.0,
    )


def forms_of(design: Design, settings: Settings, sample: Sample) -> list[Hyperparameters]:
    """The weightings worth trying on this kind of data, the safest first."""
    kind = design.census.value_kind
    weightings = ["tfidf"] if design.hints.learned_vocabulary else _WEIGHTINGS[kind]
    scalings = [False]
    if kind == "numbers":  # standardizing inflates nearly constant columns, so it must be needed
        design.apply(plain := replace(as_given(design, settings), weighting="counts"), sample)
        scalings = [False, True] if design.evenly_scaled(plain) else [True, False]
    a, mean_weight = poolings_of(design, settings)[0]
    base = replace(as_given(design, settings), nu=0.0, a=a, mean_weight=mean_weight)
    fewness = (_FEW_LABELS / max(design.census.labelled, _FEW_LABELS)) ** 0.25
    base = replace(base, encoder_weight=max(round(fewness, 2), _ENCODER_WEIGHT))
    return [
        replace(base, weighting=weighting, standardization=standardization)
        for weighting in ([settings.weighting] if settings.weighting else weightings)
        for standardization in (
            scalings if settings.standardization is None else [settings.standardization]
        )
    ]


def poolings_of(design: Design, settings: Settings) -> list[tuple[float, float]]:
    """A and μ, as far as the user left them open."""
    if design.hints.learned_vocabulary:
        first = _SHARP_BLENDED if design.census.labelled < _LABELS_TO_SOFTEN else _BLENDED
    else:
        first = _BLENDED if design.census.value_kind == "numbers" else _SOFT
    poolings = [first, _SHARP]
    if settings.solver == "nssm" or design.census.messages_per_user == 1:
        poolings = [_SHARP]
    given = settings.mean_weight
    return list(
        dict.fromkeys((settings.a or a, mu if given is None else given) for a, mu in poolings)
    )


def first_guess(
    design: Design,
    settings: Settings,
    form: Hyperparameters,
    sample: Sample,
    strength: float = 0.0,
) -> Hyperparameters:
    """`form` with a penalty that suits the scale of its features, at any `strength` found yet."""
    design.apply(form, sample)
    l2 = (strength or _L2_PER_SPREAD) * design.spread(form)
    l2 = l2 if settings.l2 is None else settings.l2
    # λ is matched to λ₂ as the widths of their priors are.
    return replace(form, l2=l2, l1=_L1_PER_ROOT_L2 * math.sqrt(l2 or design.spread(form)))
