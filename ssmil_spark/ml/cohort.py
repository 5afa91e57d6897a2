"""The paper's cohort (section VI-A-2): users who mention a topic, and their posts in the days
after a vaccination."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from pyspark.ml import Transformer
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from ssmil_spark.io.checks import no_match_error
from ssmil_spark.io.posts import DAYS
from ssmil_spark.ml.mentions import with_mentions

# From the selected users' posts to one row of user_id and created_at per vaccination.
FindDoses = Callable[[DataFrame], DataFrame]


@dataclass(frozen=True)
class Cohort:
    frame: DataFrame  # the posts kept, with days_since_vaccination
    users: int
    dated_users: int
    posts: int
    left_out: dict[str, int]
    notes: list[str]


def doses_by_phrase(phrases: Sequence[str]) -> FindDoses:
    """Posts that have one of the phrases, unless it is negated ("haven't had my flu shot")."""

    def find(posts: DataFrame) -> DataFrame:
        affirmed = F.exists("mentions", lambda mention: ~mention["negated"])
        return with_mentions(posts.select("user_id", "created_at", "text"), phrases).where(affirmed)

    return find


def doses_by_model(model: Transformer) -> FindDoses:
    """Posts that a model trained on single messages calls positive."""
    return lambda posts: model.transform(posts).where(F.col("prediction") == 1)


def doses_from_table(doses: DataFrame, all_posts: DataFrame) -> FindDoses:
    if all_posts.join(doses, "user_id", "semi").isEmpty():
        raise no_match_error("the vaccination dates", "user", doses, all_posts)
    return lambda _: doses


def select_cohort(
    posts: DataFrame,
    query: Sequence[str] | None,
    find_doses: FindDoses,
    *,
    days: int = 60,
    dated_only: bool = False,
) -> Cohort:
    """Keep the users with a post that matches `query` (None keeps all), and of those with a
    vaccination, the posts from it until the end of day `days`, its own day being day 0."""
    posts = posts.drop(DAYS)
    if "created_at" not in posts.columns:
        posts = posts.withColumn("created_at", F.lit(None).cast("timestamp"))
    asking = posts
    if query is not None:
        asking = with_mentions(posts.select("user_id", "text"), query).where(F.size("mentions") > 0)
    # Both are small and used twice, and each costs a pass over the text.
    selected = asking.select("user_id").distinct().persist()
    doses = find_doses(posts.join(selected, "user_id", "semi"))
    doses = doses.groupBy("user_id").agg(F.collect_set("created_at").alias("_doses"))
    users = selected.join(doses, "user_id", "left").withColumn("_selected", F.lit(True)).persist()

    time, dated = F.col("created_at"), F.coalesce(F.size("_doses") > 0, F.lit(False))
    last_dose = F.array_max(F.filter("_doses", lambda dose: dose <= time))
    rows = posts.join(users, "user_id", "left").withColumn(DAYS, F.datediff(time, last_dose))
    outside = time.isNotNull() & ~F.coalesce(F.col(DAYS) <= days, F.lit(False))
    reason = (
        F.when(F.isnull("_selected"), "posts of users who do not match the query")
        .when(~dated & F.lit(dated_only), "posts of users with no vaccination date")
        .when(dated & outside, f"posts not within {days} days after a vaccination")
    )
    counts = rows.groupBy(reason.alias("reason"), dated.alias("dated")).agg(
        F.count("*").alias("posts"),
        F.count_distinct("user_id").alias("users"),
        F.count_if(dated & time.isNull()).alias("undated"),
    )
    groups = sorted(counts.collect(), key=lambda group: group["reason"] or "")
    selected.unpersist()
    kept = [group for group in groups if group["reason"] is None]
    undated = sum(group["undated"] for group in kept)
    return Cohort(
        rows.where(reason.isNull()).select(*posts.columns, DAYS),
        users=sum(group["users"] for group in kept),
        dated_users=sum(group["users"] for group in kept if group["dated"]),
        posts=sum(group["posts"] for group in kept),
        left_out={group["reason"]: group["posts"] for group in groups if group["reason"]},
        notes=[f"undated posts of vaccinated users, kept: {undated:,}"] if undated else [],
    )
