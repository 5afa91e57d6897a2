"""Generated posts for the demo. No person wrote them, and no accuracy figure may rest on them."""

import random
from datetime import datetime, timedelta

import pandas as pd

from ssmil_spark.datasets import phrases
from ssmil_spark.errors import InputError

_SEASON_START, _SEASON_DAYS, _PEAK_DAY = datetime(2024, 9, 1), 150, 45
_POSITIVE_SHARE = 0.25
_SERIOUS_SHARE = 0.04  # of the positive users
_LABEL_NOISE = 0.03
_Post = tuple[float, str]  # days since the shot, text


def generate_posts(
    users: int = 3000, labelled_share: float = 0.2, seed: int = 0
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Posts (user_id, message_id, created_at, text) in time order, and labels (user_id, label)."""
    if users < 1 or not 0 <= labelled_share <= 1:
        raise InputError(
            f"need 1 user or more and a labelled share in [0, 1], not {users} and {labelled_share}"
        )
    rng = random.Random(seed)
    posts, labels = [], []
    for number in range(1, users + 1):
        user = f"generated_{number:05d}"
        positive = rng.random() < _POSITIVE_SHARE
        shot_day = rng.triangular(0, _SEASON_DAYS, _PEAK_DAY)
        for days, text in _timeline(rng, positive):
            written = _SEASON_START + timedelta(days=shot_day + days)
            posts.append((user, f"{written:%Y-%m-%dT%H:%M:%SZ}", _restyle(rng, text)))
        label = positive != (rng.random() < _LABEL_NOISE)
        if rng.random() < labelled_share:
            labels.append((user, int(label)))
    table = pd.DataFrame(posts, columns=["user_id", "created_at", "text"])
    table = table.sort_values(["created_at", "user_id"], ignore_index=True)
    table.insert(1, "message_id", [f"post_{row + 1:06d}" for row in table.index])
    return table, pd.DataFrame(labels, columns=["user_id", "label"])


def _timeline(rng: random.Random, positive: bool) -> list[_Post]:
    posts = [
        (rng.uniform(-14, 45), _fill(rng, phrases.CHATTER))
        for _ in range(int(rng.lognormvariate(1.2, 0.8)) + 1)
    ]
    if rng.random() < 0.8:
        posts.append((0.0, _fill(rng, phrases.VACCINATED)))
    # Anyone may ache for another reason, or talk about the shot without reacting to it.
    for templates, chance in ((phrases.OTHER_CAUSES, 0.25), (phrases.HEARSAY, 0.15)):
        if rng.random() < chance:
            posts.append((rng.uniform(-14, 45), _fill(rng, templates)))
    if not positive:
        if rng.random() < 0.4:
            posts.append((rng.uniform(0.5, 3), _fill(rng, phrases.NO_REACTION)))
        return posts
    for _ in range(rng.choice([1, 1, 2])):
        reactions = phrases.REACTIONS if rng.random() < 0.85 else phrases.VAGUE_REACTIONS
        posts.append((0.1 + rng.expovariate(0.8), _fill(rng, reactions)))
    if rng.random() < _SERIOUS_SHARE:
        posts.append((0.1 + rng.expovariate(0.3), _fill(rng, phrases.SERIOUS_REACTIONS)))
    return posts


def _fill(rng: random.Random, templates: tuple[str, ...]) -> str:
    words = {slot: rng.choice(choices) for slot, choices in phrases.SLOTS.items()}
    words["symptom"], words["another"] = rng.sample(phrases.SYMPTOMS, 2)
    return rng.choice(templates).format_map(words)


def _restyle(rng: random.Random, text: str) -> str:
    """Dress a sentence as a post. The dressing says nothing of the label."""
    if rng.random() < 0.25:
        text = f"{rng.choice(phrases.OPENERS)} {text}"
    if rng.random() < 0.04:
        text = text.upper()
    elif rng.random() < 0.5:
        text = text[0].upper() + text[1:]
    if rng.random() < 0.4:
        text = f"{text} {rng.choice(phrases.CLOSERS)}"
    if rng.random() < 0.12:
        text = f"@generated_{rng.randrange(1, 1000):05d} {text}"
    if rng.random() < 0.08:
        text = f"{text} https://example.com/{rng.getrandbits(24):06x}"
    return text
