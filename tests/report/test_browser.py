import shutil

import pytest

BROWSERS = ("chromium", "chromium-browser", "google-chrome")
OFFLINE = ["--disable-quic", "--disable-background-networking", "--disable-component-update"]
CLIPPED_TEXTS = """() => [...document.querySelectorAll("svg text")].filter((text) => {
  const inner = text.getBoundingClientRect(), outer = text.closest("svg").getBoundingClientRect();
  return inner.width && (inner.left < outer.left - 2 || inner.right > outer.right + 2
    || inner.top < outer.top - 2 || inner.bottom > outer.bottom + 2);
}).map((text) => text.textContent)"""


@pytest.fixture(scope="module")
def browser():
    if not (path := next(filter(None, map(shutil.which, BROWSERS)), None)):
        pytest.skip("there is no Chromium on the PATH")
    with pytest.importorskip("playwright.sync_api").sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=OFFLINE)


@pytest.fixture
def show(browser, tmp_path):
    """Open a report, and afterwards check that it asked for nothing and raised nothing."""
    tab, path, events = browser.new_page(), tmp_path / "report.html", []
    tab.on("request", lambda request: events.append(request.url))
    for kind in ("console", "pageerror"):
        tab.on(kind, lambda event: events.append(str(event)))

    def opened(report):
        report.write(path)
        tab.goto(path.as_uri())
        return tab

    yield opened
    tab.close()
    assert [event for event in events if not event.startswith("data:")] == [path.as_uri()]


def test_a_report_keeps_names_as_text_and_fits_any_window(show, page, awkward_names):
    tab = show(page)
    assert awkward_names[0] in tab.inner_text("article")
    assert tab.locator("article script, article img").count() == 0
    assert tab.locator("figure svg:visible").count() > 0
    for width, media in ((1280, "screen"), (360, "screen"), (690, "print")):
        tab.set_viewport_size({"width": width, "height": 800})
        tab.emulate_media(media=media)
        assert tab.evaluate("document.documentElement.scrollWidth") == width
        assert tab.evaluate(CLIPPED_TEXTS) == []


def test_the_control_ranks_the_leaderboard_again(show, pages, awkward_names):
    tab = show(pages["comparison"])

    def column(position):
        return tab.locator(f"tbody td:{position} .value").all_inner_texts()

    tab.fill(".weight input", "100")
    assert column("nth-child(2)") == [awkward_names[0], "mean", "median"]
    tab.fill(".weight input", "20")
    assert column("nth-child(2)") == ["median", "mean", awkward_names[0]]
    assert column("first-child") == ["1", "2", "3"]
    # By hand: 1 / (0.2 / 0.4 + 0.8 / 0.9), and so on.
    assert column("last-child") == ["0.720", "0.714", "0.441"]
    assert tab.locator(".weight output").all_inner_texts() == ["80%", "20%"]
