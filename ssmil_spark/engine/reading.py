"""Reading posts with their labels, on either engine."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import pyarrow as pa
import pyarrow.compute as pc

from ssmil_spark.engine.interface import Engine
from ssmil_spark.engine.rows import UserRows
from ssmil_spark.errors import InputError
from ssmil_spark.io import rules
from ssmil_spark.io.dates import refuse_many_unread, settle_date_order
from ssmil_spark.io.files import Paths, as_list, list_files
from ssmil_spark.io.inspection import inspect_posts
from ssmil_spark.io.labels import LabelColumns, read_user_labels
from ssmil_spark.io.posts import COLUMN_OPTIONS, PostColumns
from ssmil_spark.io.sources import source_named
from ssmil_spark.io.tally import Ledger, Tally
from ssmil_spark.io.zones import Zone
from ssmil_spark.progress import advance
from ssmil_spark.users.lookup import UserLookup
from ssmil_spark.users.stretches import Stretches


@dataclass(frozen=True)
class ReadOptions:
    """The commands' input flags. The `*_col` are names or dotted paths."""

    source: str | None = None  # a preset of conf/sources.toml
    user_col: str | None = None
    text_col: str | None = None
    features_col: str | None = None
    label_col: str | None = None
    id_col: str | None = None
    time_col: str | None = None
    date_order: str | None = None
    encoding: str | None = None
    label_level: str = "user"
    key_file: str | None = None
    since: str | None = None
    until: str | None = None

    def label_columns(self, zone: Zone, extra: Sequence[str] = ()) -> LabelColumns:
        """A labels table may name its columns as the posts do."""
        source = source_named(self.source)
        # A tool's own `id` must not pass for the message's where that is there too.
        message = as_list(self.id_col or ["message_id", *source.message_id])
        user, label = as_list(self.user_col or source.user_id), as_list(self.label_col or [])
        return LabelColumns(user, message, label, extra, self.encoding, zone, self.date_order)


def read_posts(
    engine: Engine,
    paths: Paths,
    options: ReadOptions,
    *,
    labels: Paths | None = (),
    dates_needed: bool = False,
    for_training: bool = False,
) -> UserRows:
    """The posts, with their users' labels and within the window.

    `labels` are tables that win over the posts' own label column; with None, even that is ignored.
    If `dates_needed`, dates that could be read either way are refused. `for_training`, a user
    who was judged on some of their posts keeps only those.
    """
    window = None
    if options.since is not None or options.until is not None:
        window = rules.Window.between(options.since, options.until, engine.zone)
    paths, tables, ledger, tally = as_list(paths), as_list(labels or ()), Ledger(), Tally()
    chosen = {
        name: path for option, name in COLUMN_OPTIONS.items() if (path := getattr(options, option))
    }
    source, labelled = source_named(options.source), labels is not None
    columns = PostColumns(
        source, chosen, labelled, labelled and not tables, engine.zone, options.encoding
    )

    advance("reading", ", ".join(paths))
    files = list_files(engine.locate, paths, ledger.notes)
    blocks, tallies = engine.read(files, columns.fields(), columns.clean)
    for own in tallies:
        tally.merge(own)
    schema = inspect_posts(tally, columns, ", ".join(paths), ledger)
    order = settle_date_order(options.date_order, tally, ledger, dates_needed or bool(window))
    if window:
        refuse_many_unread(tally)

    posts = UserRows(engine, blocks, schema, ledger).then(rules.KeepLastVersions())
    posts = posts.then(rules.Settle(schema.names, order, bool(window))).then(rules.DropDuplicates())
    if options.label_level == "post" and "label" in schema.names:
        posts = posts.then(rules.SpreadPostLabels())
    if tables:
        posts = _with_labels(posts, tables, options, tally.examples["kept"][1], for_training)
    return posts.then(window) if window else posts


def require_labels(posts: UserRows) -> None:
    if "label" not in posts.schema.names:
        raise InputError(
            "the input has no labels: give `labels`, or name a column with `label_col`"
        )


def owners_among(wanted: pa.Array, posts: pa.Table) -> pa.Table:
    """The users of these messages, and of one more as an example."""
    ids = posts.select(["message_id", "user_id"])
    return pa.concat_tables([ids.filter(pc.is_in(ids["message_id"], wanted)), ids[:1]])


def _with_labels(
    posts: UserRows, paths: Paths, options: ReadOptions, some_user: str, for_training: bool
) -> UserRows:
    def find_owners(wanted: pa.Array) -> pa.Table:
        return pa.concat_tables(posts.map(partial(owners_among, wanted)))

    labels = read_user_labels(
        posts.engine.locate,
        paths,
        options.label_columns(posts.engine.zone),
        posts.ledger,
        level=options.label_level,
        find_owners=find_owners if "message_id" in posts.schema.names else None,
        key_file=options.key_file,
    )
    if "label" in posts.schema.names:
        posts.ledger.notes.append(
            "the input's own label column is used for users that `labels` lacks"
        )
    disputed = UserLookup.of(labels.disputed)
    posts = posts.then(rules.AttachLabels(UserLookup(labels.table), disputed, some_user))
    seen = [
        (user, verdict.start, verdict.end)
        for user, own in labels.log.users.items()
        if for_training and own.label is not None and all(v.start is not None for v in own.verdicts)
        for verdict in own.verdicts
    ]
    return posts.then(rules.KeepSeenPosts(Stretches(seen))) if seen else posts
