"""A simulated reviewer, who marks a page's lists by known labels and saves what the page would."""

import csv
import json
import re
from datetime import UTC, datetime


def content_of(page):
    return json.loads(re.search(r'application/json">(.*?)</script>', page.read_text())[1])


def read_rows(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def write_rows(path, rows):
    with path.open("w", newline="") as file:
        writer = csv.DictWriter(file, dict.fromkeys(name for row in rows for name in row))
        writer.writeheader()
        writer.writerows(rows)
    return path


def id_of(named):
    return named.get("id", named["pseudonym"])


def marked(page, is_positive, **counts):
    """Rows for the first unmarked cards of each named list."""
    content, rows = content_of(page), {}
    review = content["review"]
    drawn = {entry["user"]: entry for entry in review["audit"]}
    for name, count in counts.items():
        for entry in [entry for entry in review[name] if entry["user"] not in rows][:count]:
            user = review["users"][entry["user"]]
            rows[entry["user"]] = {
                "user_id": id_of(user),
                "label": "yes" if is_positive(id_of(user)) else "no",
                "message_id": id_of(user["posts"][entry.get("post", 0)]),
                "reviewer": "simulated",
                "decided_at": datetime.now(UTC).isoformat(),
                "reviewed_from": user["stretch"]["reviewed_from"],
                "reviewed_until": user["stretch"]["reviewed_until"] or content["made"],
                "draw": name,
                **{key: review[key] for key in ("model", "page", "users_outside")},
                **{
                    key: value
                    for key, value in drawn.get(entry["user"], {}).items()
                    if key != "user"
                },
            }
    return list(rows.values())
