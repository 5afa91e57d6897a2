// The decisions that this browser holds, as rows of a verdict file, in localStorage.
//
// A thread is one reviewer's decisions about one stretch of a user's posts. Only its latest row is
// kept. Each thread is an item of its own, so two open tabs cannot overwrite each other's work.
//
// All pages opened from disk may share one localStorage. So each page writes to a book of its own,
// and reads the books of pages whose sketch of the input overlaps its own.

const UNDATED = "undated";
const moment = (text) => Date.parse(text) || 0;
const sameName = (a = "", b = "") => a.toLowerCase() === b.toLowerCase();

/** A row with no reviewer is on its user, whatever the posts. */
function threadOf({ user_id: user, reviewer, reviewed_from: from, reviewed_until: until }) {
  if (!reviewer) return user;
  return JSON.stringify([
    user,
    reviewer.toLowerCase(),
    moment(from),
    from !== UNDATED && moment(until),
  ]);
}

/** Whether it gives a verdict or withdraws one. A removed mark still says where it was made. */
const decides = (row) => Boolean(row.label || row.draw || row.message_id);

/** From a mark as 0.1.0 stored it. */
function rowOfMark({ user, verdict, note, until, post, model, time }) {
  return {
    user_id: user,
    label: verdict,
    note,
    reviewed_until: until,
    message_id: post,
    model,
    decided_at: new Date(time).toISOString(),
  };
}

class Marks {
  static BOOK = "ssmil-book:";
  static ROW = "ssmil-row:";
  static READERS = { [Marks.ROW]: (row) => row, "ssmil-mark:": rowOfMark };
  static TAG = "ssmil-browser";
  static NAME = "ssmil-reviewer";

  constructor(sketch) {
    this.sketch = sketch;
    this.book = `${sketch[0]}${sketch.at(-1)}`;
    this.byUser = new Map(); // and then by thread
    // Until a reviewer gives a name, this tells their verdicts from another browser's.
    this.tag = `reviewer ${crypto.getRandomValues(new Uint32Array(1))[0].toString(36)}`;
    this.name = "";
    this.downloads = 0;
    this.load();
  }

  load() {
    this.withStorage(() => {
      this.tag = localStorage.getItem(Marks.TAG) ?? this.tag;
      this.name = localStorage.getItem(Marks.NAME) ?? "";
      const own = new Set(this.sketch);
      const items = Object.entries(localStorage);
      const books = items
        .filter(
          ([key, sketch]) =>
            key.startsWith(Marks.BOOK) && sketch.split(" ").some((hash) => own.has(hash)),
        )
        .map(([key]) => key.slice(Marks.BOOK.length));
      for (const [kind, read] of Object.entries(Marks.READERS)) {
        for (const [key, text] of items) {
          if (books.some((book) => key.startsWith(`${kind}${book}:`)))
            this.merge(read(JSON.parse(text)));
        }
      }
    });
  }

  get reviewer() {
    return this.name || this.tag;
  }

  /** Those of users whom only another page lists too, oldest first. */
  get rows() {
    return [...this.byUser.values()]
      .flatMap((threads) => [...threads.values()])
      .filter((row) => decides(row) || row.note || row.whose || row.serious)
      .sort((a, b) => moment(a.decided_at) - moment(b.decided_at));
  }

  rowsOf(user) {
    return [...(this.byUser.get(user.pseudonym)?.values() ?? [])];
  }

  /** The row that a card's controls show and change: the reviewer's own, on the card's posts. */
  own(user) {
    const threads = this.byUser.get(user.pseudonym);
    const blank = { user_id: user.pseudonym, reviewer: this.reviewer, ...user.stretch };
    blank.reviewed_until ||= data.made;
    const unsigned = threads?.get(user.pseudonym);
    const { reviewed_from: from, reviewed_until: until } = user.stretch;
    const reaches = from === UNDATED || moment(unsigned?.reviewed_until) === moment(until);
    return threads?.get(threadOf(blank)) ?? ((reaches && unsigned) || blank);
  }

  change(user, changes) {
    this.add(this.later(this.own(user), changes));
  }

  /** Decisions made with no name become the reviewer's, and those under another name if they say
   * so. A download may hold them as they were, so those are withdrawn. */
  rename(name) {
    const [from, to] = [this.reviewer, name || this.tag];
    const own = (row) => sameName(row.reviewer, from) && (row.label || row.note);
    const rows = sameName(from, to) ? [] : this.rows.filter(own);
    const question = `Are you the person who signed ${counted(rows.length, "decision")} as "${from}"? OK gives them your new name. Cancel leaves them as another reviewer's.`;
    for (const row of rows.length && (!this.name || confirm(question)) ? rows : []) {
      const copy = { ...row, reviewer: to };
      const held = this.byUser.get(row.user_id).get(threadOf(copy));
      this.add(held ? this.later(held, copy) : copy);
      this.add(this.later(row, { label: "", note: "", whose: "", serious: "" }));
    }
    this.name = name;
    this.withStorage(() => localStorage.setItem(Marks.NAME, name));
  }

  later(row, changes) {
    const time = Math.max(Date.now(), moment(row.decided_at) + 1);
    return { ...row, ...changes, decided_at: new Date(time).toISOString() };
  }

  add(row) {
    if (!this.merge(row)) return;
    this.withStorage(() => {
      localStorage.setItem(Marks.TAG, this.tag);
      localStorage.setItem(Marks.BOOK + this.book, this.sketch.join(" "));
      localStorage.setItem(`${Marks.ROW}${this.book}:${threadOf(row)}`, JSON.stringify(row));
    });
  }

  /** Whether the row is its thread's latest. */
  merge(row) {
    const threads = this.byUser.get(row.user_id) ?? new Map();
    if (moment(threads.get(threadOf(row))?.decided_at) > moment(row.decided_at)) return false;
    this.byUser.set(row.user_id, threads.set(threadOf(row), row));
    return true;
  }

  withStorage(action) {
    try {
      action();
    } catch {
      byId("storage-alert").hidden = false; // storage is full, or turned off
    }
  }
}
