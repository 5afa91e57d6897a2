"""What a person sees of a run: progress on standard error, results on standard output."""

import logging
import re
import sys
import time
from typing import Any

from tqdm import tqdm

from ssmil_spark.io.tally import Ledger
from ssmil_spark.progress import Progress

# How often progress on one task is shown anew, in seconds.
_TERMINAL_INTERVAL = 0.1
_LOG_INTERVAL = 5.0
_CONTROLS = dict.fromkeys([*range(32), *range(127, 160)], " ")
_OPTION = re.compile(
    r"`((?:user|text|features|label|id|time)_col|date_order|time_zone|encoding|label_level"
    r"|key_file|source|labels|since|until|model|overwrite|engine|verbose|prevalence)(?:=([^`]*))?`"
)
_WITH_TOTAL = "{desc} {percentage:3.0f}%|{bar:20}| {elapsed} so far, {remaining} left"
_WITHOUT_TOTAL = "{desc} ({elapsed})"


def one_line(text: str) -> str:
    """Blank out line breaks and escape codes, so that a post cannot steer the terminal."""
    return text.translate(_CONTROLS)


def with_flags(text: str) -> str:
    """The package's messages name options as Python spells them, between backticks."""
    return _OPTION.sub(
        lambda found: f"--{found[1].replace('_', '-')} {found[2] or ''}".strip(), text
    )


class Console(logging.Handler):
    """Shows the package's log: INFO records are progress, anything above is a warning."""

    def __init__(self) -> None:
        super().__init__()
        self._live = sys.stderr.isatty()
        self._bar: tqdm[Any] | None = None
        self._task: str | None = None
        self._started = self._last_shown = 0.0
        self.warnings: list[str] = []

    def emit(self, record: logging.LogRecord) -> None:
        text = one_line(record.getMessage())
        if record.levelno > logging.INFO:
            self.warn(text)
        else:
            self._show(text, getattr(record, "progress", None) or Progress(str(record.msg), ""))

    def say(self, text: str = "") -> None:
        """Print one line of the result."""
        self.erase()
        print(one_line(text), flush=True)

    def warn(self, *texts: str) -> None:
        for text in texts:
            self.warnings.append(with_flags(text))
            self.complain(f"warning: {text}")

    def complain(self, text: str) -> None:
        self.erase()
        print(with_flags(one_line(text)), file=sys.stderr, flush=True)

    def say_left_out(self, ledger: Ledger) -> dict[str, Any]:
        """Print what was left out and why; gives the same for the JSON summary."""
        summary = ledger_summary(ledger)
        if ledger.left_out:
            self.say(f"Left out: {ledger.reasons}.")
        for note in summary["notes"]:
            self.say(f"Note: {note}.")
        return summary

    def erase(self) -> None:
        if self._bar is not None:
            self._bar.close()
        self._bar = self._task = None

    def _show(self, text: str, step: Progress) -> None:
        now, form = time.monotonic(), _WITH_TOTAL if step.total else _WITHOUT_TOTAL
        if not step.task:
            text = f"{self._task or 'working'}: {text}"
        if is_new := step.task not in ("", self._task):
            self.erase()
            self._task, self._started, self._last_shown = step.task, now, now
        if self._live:
            if self._bar is None:
                self._bar = tqdm(
                    desc=text,
                    leave=False,
                    bar_format=_WITHOUT_TOTAL,
                    miniters=0,
                    mininterval=_TERMINAL_INTERVAL,
                    dynamic_ncols=True,
                )
            self._bar.total, self._bar.bar_format, self._bar.desc = step.total, form, text
            self._bar.update(step.done - self._bar.n)
        elif is_new or now - self._last_shown >= _LOG_INTERVAL:
            meter = tqdm.format_meter(
                step.done,
                step.total or 0,
                now - self._started,
                prefix=text,
                ascii=True,
                bar_format=form,
            )
            print(text if is_new else meter, file=sys.stderr, flush=True)
            self._last_shown = now


def ledger_summary(ledger: Ledger) -> dict[str, Any]:
    return {"left_out": ledger.left_out, "notes": list(map(with_flags, ledger.notes))}
