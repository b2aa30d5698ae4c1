import shutil

import pytest

BROWSERS = ("chromium", "chromium-browser", "google-chrome")
OFFLINE = ["--disable-quic", "--disable-background-networking", "--disable-component-update"]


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

    def opened(document):
        path.write_text(document, encoding="utf-8")
        tab.goto(path.as_uri())
        return tab

    yield opened
    tab.close()
    assert [event for event in events if not event.startswith("data:")] == [path.as_uri()]


def test_a_report_keeps_names_as_text_and_fits_any_window(
    show, document, awkward_names, faults_script
):
    tab = show(document)
    assert awkward_names[0] in tab.inner_text("article")
    assert tab.locator("article script, article img").count() == 0
    assert tab.locator("figure svg:visible").count() > 0
    for width, media in (
        (1280, "screen"),
        (768, "screen"),
        (700, "screen"),
        (360, "screen"),
        (690, "print"),
    ):
        tab.set_viewport_size({"width": width, "height": 800})
        tab.emulate_media(media=media)
        assert tab.evaluate(f"() => {{ {faults_script} return faults(document); }}") == [], width


def test_the_control_ranks_the_leaderboard_again(show, documents, awkward_names):
    tab = show(documents["comparison"])

    def column(position):
        return tab.locator(f".weight ~ * tbody td:{position} .value").all_inner_texts()

    tab.fill(".weight input", "100")
    assert column("nth-child(2)") == [awkward_names[0], "mean", "median"]
    assert tab.inner_text("h1").startswith(f"{awkward_names[0]} ranks first")
    assert tab.inner_text(".command code") == "fillin.impute(data, method='gaussian')"
    tab.fill(".weight input", "20")
    assert tab.inner_text("h1").startswith("median ranks first")
    assert tab.inner_text(".command code") == "fillin.impute(data, method='median')"
    assert column("nth-child(2)") == ["median", "mean", awkward_names[0]]
    assert column("first-child") == ["1", "2", "3"]
    # By hand: 1 / (0.2 / 0.4 + 0.8 / 0.9), and so on.
    assert column("last-child") == ["0.720", "0.714", "0.441"]
    assert tab.locator(".weight output").all_inner_texts() == ["80%", "20%"]
