import os
import shutil
from itertools import count

import pytest
from playwright.sync_api import sync_playwright
from reviewing import write_rows

FLAGS = "--disable-gpu --disable-quic --disable-background-networking --disable-component-update"


@pytest.fixture(scope="module", autouse=True)
def home(tmp_path_factory):
    """A home folder of the tests' own, where the key is made."""
    folder = tmp_path_factory.mktemp("home")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_CONFIG_HOME", str(folder))
        patch.delenv("SSMIL_KEY_FILE", raising=False)
        yield folder


@pytest.fixture(scope="module")
def browser():
    if (chromium := shutil.which("chromium")) is None:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("there is no chromium on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=FLAGS.split())


@pytest.fixture
def new_tab(browser):
    """Opens a page with storage of its own, as another reviewer's browser would. It must end with
    no error and no request but for the pages themselves."""
    tabs, faults = [], []

    def opened(page=None, **settings):
        tabs.append(tab := browser.new_page(**settings))
        tab.set_default_timeout(10_000)
        tab.on("pageerror", lambda error: faults.append(error))
        tab.on("console", lambda message: faults.append(message.text))
        tab.on("request", lambda r: r.url.startswith(("file:", "blob:")) or faults.append(r.url))
        if page:
            tab.goto(page.as_uri())
        return tab

    yield opened
    for tab in tabs:
        tab.close()
    assert not faults


@pytest.fixture
def tab(new_tab):
    return new_tab()


@pytest.fixture
def download(tmp_path):
    numbers = count(1)

    def saved(tab):
        with tab.expect_download() as started:
            tab.click("#download")
        started.value.save_as(path := tmp_path / f"verdicts-{next(numbers)}.csv")
        return path

    return saved


@pytest.fixture
def export(tmp_path):
    """Writes posts, each as its user, its day and its text."""

    def written(posts, name="posts.csv"):
        rows = [{"user_id": user, "created_at": day, "text": text} for user, day, text in posts]
        return write_rows(tmp_path / name, rows)

    return written


@pytest.fixture
def report(ssmil, tmp_path):
    """Makes a page that shows ids."""
    numbers = count(1)

    def made(posts, *flags):
        page = tmp_path / f"page-{next(numbers)}.html"
        code, printed = ssmil("report", "--input", posts, "--show-ids", "--output", page, *flags)
        assert code == 0, printed
        return page

    return made
