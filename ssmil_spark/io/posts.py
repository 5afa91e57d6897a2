"""From a table in an export's own terms to rows with this package's column names."""

from dataclasses import dataclass

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F
from pyspark.sql.types import StringType

from ssmil_spark.io.cells import from_sheet_text, id_of, is_total, signed_label
from ssmil_spark.io.checks import LABEL_TEXT
from ssmil_spark.io.columns import FILE, SHORT, UNREADABLE, Request, Table
from ssmil_spark.io.dates import stored_dates
from ssmil_spark.io.sources import Source

DAYS = "days_since_vaccination"
REASON = "_reason"  # why a row is left out
UNREADABLE_LINES = "unreadable lines"
REASONS = _, _NO_POST, _RETWEET, _NO_USER, _TOTALS = (
    UNREADABLE_LINES,
    "records that are not posts",
    "retweets",
    "rows with no user",
    "totals rows",
)
_ENTITIES = {"&lt;": "<", "&gt;": ">", "&quot;": '"', "&#39;": "'", "&#x200B;": "", "&amp;": "&"}
_FLAGS = {
    "user_id": "--user-col",
    "text": "--text-col",
    "features": "--features-col",
    "label": "--label-col",
    "message_id": "--id-col",
    "created_at": "--time-col",
}


@dataclass(frozen=True)
class PostColumns:
    """Where to look for each column: the user's choice, else the source's, then our own name."""

    source: Source
    chosen: dict[str, str]
    labels: bool
    label_required: bool

    def paths(self, name: str) -> list[str]:
        if name == "label" and not self.labels:
            return []
        if name in self.chosen:
            return [self.chosen[name]]
        if name == "features" and "text" in self.chosen:
            return []
        if name == "title":
            return [] if "text" in self.chosen else self.source.title
        return list(dict.fromkeys([*getattr(self.source, name, []), name]))

    def declared(self, table: Table, name: str) -> bool:
        return table.shows([*self.paths(name), *(self.paths("title") if name == "text" else [])])

    def request(self) -> Request:
        required = {"name the users' column with --user-col": self.paths("user_id")}
        for name in self.chosen:
            if name != "user_id" and (name != "label" or self.label_required):
                required[f"check {_FLAGS[name]}"] = self.paths(name)
        content = [*self.paths("text"), *self.paths("title"), *self.paths("features")]
        required["name the posts' column with --text-col or --features-col"] = content
        paths = [path for name in [*_FLAGS, "title", DAYS] for path in self.paths(name)]
        return Request(
            list(dict.fromkeys([*paths, *self.source.retweet])),
            required,
            number_arrays=self.paths("features"),
            sparse=self.paths("label"),
            wrappers=self.source.wrappers,
            suggest_source=self.source == Source(),
        )

    def select(self, table: Table) -> DataFrame:
        """Every row of the table, with the REASON to leave it out, if there is one."""
        columns = {
            "user_id": id_of(table, self.paths("user_id")),
            "message_id": id_of(table, self.paths("message_id")),
            **self._content(table),
            **stored_dates(table, self.paths("created_at")),
        }
        for column, kind in table.find(self.paths("label")):
            columns |= {"label": signed_label(column, kind), LABEL_TEXT: column.cast("string")}
        for column, _ in table.find([DAYS]):
            days = F.regexp_extract(column.cast("string"), r"^(-?\d{1,6})(\.0*)?$", 1)
            columns[DAYS] = F.when(days != "", days.cast("int"))
        retweet = F.lit(False)
        for path, pattern in self.source.retweet.items():
            for column, _ in table.find([path]):
                retweet |= column.cast("string").rlike(pattern)
        frame = table.select(columns | {"_retweet": retweet}, FILE, UNREADABLE, SHORT)
        content = F.col("text" if "text" in columns else "features")
        return frame.withColumn(REASON, self._reason(table, content)).drop("_retweet", SHORT)

    def _reason(self, table: Table, content: Column) -> Column:
        user = F.col("user_id")
        reason = F.when(F.col(UNREADABLE) > 0, UNREADABLE_LINES)
        if table.format == "json":  # a deletion notice, an empty page
            reason = reason.when(user.isNull() & content.isNull(), _NO_POST)
        if table.is_sheet:
            reason = reason.when(content.isNull() & is_total(user), _TOTALS)
            reason = reason.when(F.col(SHORT) & content.isNull(), UNREADABLE_LINES)
        reason = reason.when(F.col("_retweet"), _RETWEET)
        return reason.when(user.isNull() | user.isin(self.source.no_user), _NO_USER)

    def _content(self, table: Table) -> dict[str, Column]:
        content = {}
        if self.declared(table, "text"):
            content["text"] = self._text(table)
        for column, kind in table.find(self.paths("features")):
            if not isinstance(kind, StringType):
                content["features"] = column
            elif not content or "features" in self.chosen:  # "[0.5, 1]" in a CSV
                content["features"] = F.from_json(column, "array<double>")
        return content

    def _text(self, table: Table) -> Column:
        def first(name: str) -> Column:
            texts = [column.cast("string") for column, _ in table.find(self.paths(name))]
            if len(texts) > 1 or self.source.no_text:
                texts = [F.when(~text.isin("", *self.source.no_text), text) for text in texts]
            return F.coalesce(*texts, F.lit(None).cast("string"))

        text = first("text")
        if table.find(self.paths("title")):
            text = F.nullif(F.concat_ws(" ", first("title"), text), F.lit(""))
        if table.is_sheet and table.find([DAYS]):  # written by the cohort step
            return from_sheet_text(text)
        if self.source.html_escaped:
            for entity, character in _ENTITIES.items():
                text = F.replace(text, F.lit(entity), F.lit(character))
        return text
