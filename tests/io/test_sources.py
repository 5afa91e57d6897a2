"""Each preset on the shapes that its source and the usual tools write."""

import json

import pytest
from reading import folder_of, lines, load, rows

from ssmil_spark.io import splits
from ssmil_spark.io.formats import fields

NO_POST, EARLIER = "records that are not posts", "earlier versions of edited posts"
QUOTED = "posts from which a quotation of others was cut"


def test_x_gives_the_whole_of_a_long_post_and_the_last_of_its_edits(engine, tmp_path):
    def post(n, text, history=(), key="edit_history_post_ids", **more):
        return {"id": str(n), "author_id": "a", "text": text, key: [*history, str(n)], **more}

    files = {
        "1.jsonl": lines(
            {"data": [post(100, "third", ["98", "99"]), post(98, "first")]},
            post(5, "cut…", note_post={"text": "all of it"}),
            post(6, "theirs", referenced_posts=[{"type": "retweeted", "id": "1"}]),
        ),
        "2.jsonl": lines(post(99, "second", ["98"], "edit_history_tweet_ids")),
    }
    read = load(folder_of(tmp_path, files), engine, source="twitter-v2")
    assert rows(read, "message_id", "text") == [("100", "third"), ("5", "all of it")]
    assert read.left_out == {"retweets": 1, EARLIER: 2}


def test_a_stream_s_notice_removes_its_tweet(tmp_path):
    tweets = [{"id_str": n, "user": {"id_str": "7"}, "text": "ow"} for n in "12"]
    notice = {"delete": {"status": {"id_str": "1", "user_id_str": "7"}}}
    read = load(folder_of(tmp_path, {"a.jsonl": lines(*tweets, notice)}), source="twitter-v1")
    assert rows(read, "message_id") == [("2",)]
    assert read.left_out == {NO_POST: 1, "deleted posts": 1}


def test_rounded_ids_make_no_post_a_version_of_another(tmp_path):
    sheet = "id_str,user_id,text\n1.84300E+18,a,one\n1.85300E+18,a,two\n"
    assert len(load(folder_of(tmp_path, {"a.csv": sheet}), source="twitter-v1").table) == 2


def test_twarc_s_csv_has_the_line_breaks_of_its_json(engine, tmp_path):
    files = {
        "a.csv": "id,author_id,text,__twarc.version\n1,a,Jab done.\\nNo rash,2\n",
        "b.jsonl": lines({"id": "2", "author_id": "b", "text": "saved in C:\\notes"}),
    }
    read = load(folder_of(tmp_path, files), engine, source="twitter-v2")
    assert rows(read, "text") == [("Jab done.\nNo rash",), ("saved in C:\\notes",)]


@pytest.mark.parametrize("source", ["twitter-v1", "twitter-v2"])
def test_minet_s_tweets_lose_retweets_and_what_they_quote(tmp_path, source):
    sheet = (
        "id,timestamp_utc,text,user_id,retweeted_id\n"
        "1,1728000000,« note: poor you » « bo: I « fainted » — https://x.com/9 »,a,\n"
        "2,1728000000,I fainted,b,9\n"
    )
    read = load(folder_of(tmp_path, {"a.csv": sheet}), source=source)
    assert rows(read, "user_id", "text", "created_at") == [
        ("a", "« note: poor you »", "2024-10-04 00:00:00")
    ]
    assert read.left_out == {"retweets": 1} and read.notes == [f"{QUOTED}: 1"]


def test_minet_s_bluesky_has_the_user_in_user_did(engine, tmp_path):
    sheet = "did,uri,user_did,text,original_text\n" + "".join(
        f"k{n},at://{user}/app.bsky.feed.post/k{n},{user},ow and a quoted post,ow\n"
        for n, user in enumerate("aab")
    )
    read = load(folder_of(tmp_path, {"a.csv": sheet}), engine, source="bluesky")
    assert rows(read, "user_id", "text") == [(user, "ow") for user in "aab"]


def first_shape(user, commit):
    if commit is None:
        return {"did": user, "time_us": 1, "kind": "identity", "identity": {"did": user}}
    return {"did": user, "time_us": 1, "kind": "commit", "commit": commit}


def second_shape(user, commit):
    kind = f"network.bsky.jetstream.subscribeEvents#{'commit' if commit else 'identity'}"
    return {"$type": "message", "payload": {"$type": kind, "did": user, "seq": 1, **(commit or {})}}


@pytest.mark.parametrize("shape", [first_shape, second_shape])
def test_jetstream_gives_each_post_as_it_now_stands(engine, tmp_path, shape):
    def event(user, operation, text=None, rev="3ka", kind="app.bsky.feed.post"):
        record = {} if text is None else {"record": {"text": text}}
        commit = {"rev": rev, "operation": operation, "collection": kind, "rkey": "k", **record}
        return shape(user, commit)

    files = {
        "1.jsonl": lines(
            event("edits", "update", "new"),
            event("regrets", "create", "ow"),
            event("retries", "create", "again", rev="3kc"),
            event("unlikes", "create", "stays"),
            event("shows a photo", "create", ""),
        ),
        "0.jsonl": lines(event("regrets", "delete")),
        "2.jsonl": lines(
            event("edits", "create", "old"),
            event("retries", "delete", rev="3kb"),
            event("unlikes", "delete", kind="app.bsky.feed.like"),
            event("chats", "create", "no post", kind="other.app.message"),
            event("posted before the stream", "delete"),
            shape("renames", None),
        ),
    }
    read = load(folder_of(tmp_path, files), engine, source="bluesky")
    assert dict(rows(read, "user_id", "text")) == {
        "edits": "new",
        "retries": "again",
        "unlikes": "stays",
        "shows a photo": "",
    }
    assert len(read.table) == 4
    assert read.left_out == {NO_POST: 6, "deleted posts": 1, EARLIER: 1}


def test_the_last_version_wins_however_a_file_is_cut(tmp_path, monkeypatch):
    monkeypatch.setattr(fields, "PIECE_BYTES", 50)
    monkeypatch.setattr(splits, "SPLIT_BYTES", 200)
    edits = [None, "2024-10-09T10:00:00Z", "2024-10-08T10:00:00Z", None]
    statuses = [
        {"id": "1", "account": {"id": "a"}, "content": f"as of {at}", "edited_at": at}
        for at in edits
    ]
    read = load(folder_of(tmp_path, {"a.jsonl": lines(*statuses)}), source="mastodon")
    assert rows(read, "text") == [(f"as of {edits[1]}",)]


def test_replies_are_read_at_any_depth(engine, tmp_path):
    def listing(*children):
        return {"kind": "Listing", "data": {"children": list(children)}}

    replies = listing({"kind": "more", "data": {"count": 2, "children": ["x", "y"]}})
    for n in range(40):
        replies = listing({"kind": "t1", "data": {"author": n, "body": "ow", "replies": replies}})
    opening = listing({"kind": "t3", "data": {"author": "op", "title": "Jabs", "selftext": ""}})
    files = {"a.json": json.dumps([opening, replies])}
    read = load(folder_of(tmp_path, files), engine, source="reddit")
    assert dict(rows(read, "user_id", "text")) == {"op": "Jabs"} | {str(n): "ow" for n in range(40)}
    assert read.left_out == {NO_POST: 1}


def test_a_comment_whose_replies_are_its_children_stays(tmp_path):
    tree = []
    for user in "cba":
        tree = [{"author": user, "body": "ow", "children": tree}]
    read = load(folder_of(tmp_path, {"a.json": json.dumps(tree)}), source="reddit")
    assert rows(read, "user_id") == [(user,) for user in "abc"]


def test_a_bluesky_thread_has_its_parent_and_its_replies(tmp_path):
    def view(user, **more):
        return {"post": {"author": {"did": user}, "record": {"text": "ow"}}, **more}

    thread = view("b", parent=view("a"), replies=[view("c", replies=[view("d")])])
    read = load(folder_of(tmp_path, {"a.json": json.dumps({"thread": thread})}), source="bluesky")
    assert rows(read, "user_id") == [(user,) for user in "abcd"]


def test_reddit_keeps_only_people_s_own_words(engine, tmp_path):
    nobody = ["[deleted]", "u/[deleted]", "[Deleted]", "<deleted>", "None", "nan", "", None]
    dump = lines(
        {"author": "a", "body": "&gt; I had a seizure\n\nsorry!\n>me too\n&gt;!ow!&lt;\n>39C\n>_<"},
        {"author": "b", "title": "> sore", "selftext": "[removed]"},
        {"author": "c", "body": "[ Removed by Reddit ]"},
        {"author": "d", "title": "[deleted by user]", "selftext": "[deleted]"},
        {"author": "AutoModerator", "body": "With chest pain, see a doctor"},
        {"author": "flu-ModTeam", "body": "Rule 2"},
        *({"author": author, "body": "ow"} for author in nobody),
    )
    read = load(folder_of(tmp_path, {"a.jsonl": dump}), engine, source="reddit")
    assert rows(read, "user_id", "text") == [("a", "\nsorry!\n>!ow!<\n>39C\n>_<"), ("b", "> sore")]
    assert read.left_out == {"rows with no user": 8, "removed posts": 2, "posts by bots": 2}
    assert read.notes == [f"{QUOTED}: 1"]


def test_mastodon_has_no_html_and_no_boosts(engine, tmp_path):
    def status(n, content, **more):
        return {"id": str(n), "account": {"id": f"u{n}"}, "content": content, "reblog": None} | more

    tag = '<a href="https://example.org/tags/flu" title="a>b">#<span>flu</span></a>'
    statuses = [
        status(1, f"I didn&#39;t faint<p>after the {tag} jab<br />&lt;b&gt; &amp;amp;</p>"),
        status(2, "<blockquote><p>I fainted</p></blockquote><p>oh no</p>", spoiler_text="Jabs"),
        status(3, "", reblog=status(4, "<p>ow</p>")),
    ]
    read = load(folder_of(tmp_path, {"a.json": json.dumps(statuses)}), engine, source="mastodon")
    assert rows(read, "user_id", "text") == [
        ("u1", "I didn't faint\nafter the #flu jab\n<b> &amp;"),
        ("u2", "Jabs oh no"),
    ]
    assert read.left_out == {"boosts": 1}
