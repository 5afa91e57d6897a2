// Verdicts and notes: kept in localStorage, and downloaded as a CSV.
//
// All pages opened from disk may share one localStorage. So each page writes to a book of its own,
// and reads the books of pages whose sketch of the input overlaps its own. Each mark is a separate
// item, so that two open tabs cannot overwrite each other's work.

class Marks {
  static BOOK = "ssmil-book:";
  static MARK = "ssmil-mark:";

  constructor(sketch) {
    this.sketch = sketch;
    this.book = `${sketch[0]}${sketch.at(-1)}`;
    this.byUser = new Map();
    this.load();
  }

  load() {
    this.withStorage(() => {
      const own = new Set(this.sketch);
      const items = Object.entries(localStorage);
      const related = items
        .filter(
          ([key, sketch]) =>
            key.startsWith(Marks.BOOK) && sketch.split(" ").some((hash) => own.has(hash)),
        )
        .map(([key]) => `${Marks.MARK}${key.slice(Marks.BOOK.length)}:`);
      for (const [key, text] of items) {
        if (!related.some((prefix) => key.startsWith(prefix))) continue;
        const mark = JSON.parse(text);
        if (!(this.byUser.get(mark.user)?.time > mark.time)) this.byUser.set(mark.user, mark);
      }
    });
  }

  /** The user's verdict and note. A verdict given before their latest post counts as `earlier`. */
  of(user) {
    const { verdict = "", note = "", until } = this.byUser.get(user.pseudonym) ?? {};
    const outdated = Date.parse(user.until) > Date.parse(until);
    return outdated ? { verdict: "", earlier: verdict, note } : { verdict, note };
  }

  setVerdict(user, post, verdict) {
    const until = user.until ?? data.made;
    this.change(user, {
      verdict,
      until,
      post: post.pseudonym,
      model: data.model?.name ?? "symptom list",
    });
  }

  change(user, changes) {
    const before = this.byUser.get(user.pseudonym);
    const mark = { ...before, ...changes, user: user.pseudonym, time: Date.now() };
    this.byUser.set(mark.user, mark);
    this.withStorage(() => {
      localStorage.setItem(Marks.BOOK + this.book, this.sketch.join(" "));
      localStorage.setItem(`${Marks.MARK}${this.book}:${mark.user}`, JSON.stringify(mark));
    });
  }

  withStorage(action) {
    try {
      action();
    } catch {
      byId("storage-alert").hidden = false; // storage is full, or turned off
    }
  }

  /** Those of users whom only an earlier page listed too. */
  get all() {
    return [...this.byUser.values()]
      .filter((mark) => mark.verdict || mark.note)
      .sort((a, b) => a.time - b.time);
  }
}

const AT_RISK = new RegExp(`^${data.at_risk}`, "i");
const INNER_FORMULA = new RegExp(data.inner_formula, "g");

function sheetCell(text = "") {
  // An apostrophe keeps a spreadsheet from running the text or turning it into a number.
  const safe = text.replace(INNER_FORMULA, "$1'$2");
  return `"${AT_RISK.test(safe) ? "'" : ""}${safe.replaceAll('"', '""')}"`;
}

function verdictsCsv(marks) {
  const rows = marks.all.map((mark) => {
    const user = data.review.users[mark.user];
    const post = user?.posts.find((post) => post.pseudonym === mark.post);
    return [
      user?.id ?? mark.user,
      mark.verdict,
      mark.note,
      mark.until,
      post?.id ?? mark.post,
      mark.model,
    ];
  });
  const header = "user_id,label,note,reviewed_until,message_id,model";
  return `\ufeff${[header, ...rows.map((row) => row.map(sheetCell).join(","))].join("\r\n")}\r\n`;
}

function downloadVerdicts(marks) {
  const href = URL.createObjectURL(new Blob([verdictsCsv(marks)], { type: "text/csv" }));
  // Later files win, and a browser's "verdicts (1).csv" would sort before "verdicts.csv".
  const moment = new Date().toISOString().slice(0, 19).replace(/[T:]/g, "-");
  html("a", { href, download: `verdicts-${moment}.csv` }).click();
}
