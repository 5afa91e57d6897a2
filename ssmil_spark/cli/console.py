"""What a person sees of a run: progress on standard error, results on standard output."""

import logging
import shutil
import sys
import time

# How often a progress line may repeat, in seconds.
_TERMINAL_INTERVAL = 0.1
_LOG_INTERVAL = 5.0
_CONTROLS = dict.fromkeys([*range(32), *range(127, 160)], " ")


def one_line(text: str) -> str:
    """Blank out line breaks and escape codes, so that a post cannot steer the terminal."""
    return text.translate(_CONTROLS)


class Console(logging.Handler):
    """Shows the package's log: INFO records are progress, anything above is a warning."""

    def __init__(self) -> None:
        super().__init__()
        self._live = sys.stderr.isatty()
        self._last_shown = 0.0
        self._last_template: object = None

    def emit(self, record: logging.LogRecord) -> None:
        text = one_line(record.getMessage())
        if record.levelno > logging.INFO:
            self.complain(f"warning: {text}")
            return
        now = time.monotonic()
        interval = _TERMINAL_INTERVAL if self._live else _LOG_INTERVAL
        if record.msg == self._last_template and now - self._last_shown < interval:
            return
        self._last_shown, self._last_template = now, record.msg
        if self._live:
            self._erase()
            text = text[: shutil.get_terminal_size().columns - 1]
        print(text, end="" if self._live else "\n", file=sys.stderr, flush=True)

    def say(self, text: str = "") -> None:
        """Print one line of the result."""
        self._erase()
        print(one_line(text), flush=True)

    def complain(self, text: str) -> None:
        self._erase()
        print(one_line(text), file=sys.stderr, flush=True)

    def _erase(self) -> None:
        if self._live:
            print("\r\x1b[K", end="", file=sys.stderr, flush=True)
