"""The report and a live TensorBoard, in headless Chromium. $SCREENSHOTS names a folder to keep
them.
"""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest
from command import SMALL, run
from playwright.sync_api import expect, sync_playwright
from samples import sample

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("browser")]
expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def browser():
    found = filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome")))
    if (path := next(found, None)) is None:
        pytest.skip("no Chromium on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=["--disable-quic"])


@pytest.fixture
def page(browser, request):
    """It may reach files and 127.0.0.1 alone, and must not try for more."""
    page, outside = browser.new_page(viewport={"width": 1300, "height": 800}), []
    page.route(
        re.compile(r"^https?://(?!127\.0\.0\.1:)"),
        lambda route: outside.append(route.request.url) or route.abort(),
    )
    yield page
    if folder := os.environ.get("SCREENSHOTS"):
        page.screenshot(path=Path(folder, f"{request.node.name[:60]}.png"), full_page=True)
    page.close()
    assert outside == []


LABEL = "<img src=x onerror=alert(1)>"


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    folder, data = tmp_path_factory.mktemp("audit"), sample(rows=80)
    table = pd.DataFrame(data.X).add_prefix("x").assign(y=data.y).replace("yes", LABEL)
    table.rename(columns={"x0": "<script>x"}).to_csv(folder / "t.csv", index=False)
    settings = f"data.path={folder}/t.csv", "data.target=y", "study.costs=[0.1,0.1]"
    assert run("study=audit", "algorithm=logistic", *settings, f"hydra.run.dir={folder}/run") == 0
    return Path(shutil.copy(folder / "run/report.html", folder / "sent.html")).as_uri()


def test_the_first_screen_holds_every_verdict_and_the_details_are_folded(page, report):
    page.goto(report)
    expect(page.locator(".verdict")).to_have_count(6)
    for verdict in page.locator(".verdict").all():
        expect(verdict).to_be_in_viewport(ratio=1)
    expect(page.locator("img:visible")).to_be_in_viewport(ratio=1)
    expect(page.locator("table:visible")).to_have_count(0)


def test_the_report_opens_offline_shows_text_as_text_and_fits_a_phone(page, report):
    page.set_viewport_size({"width": 360, "height": 700})
    page.goto(report)
    for summary in page.locator("summary").all():
        summary.click()
    expect(page.get_by_role("cell", name=LABEL).first).to_be_visible()
    expect(page.get_by_text("that of <script>x.")).to_be_visible()
    widths = page.evaluate("[...document.images].map(image => image.naturalWidth)")
    assert len(widths) == 14
    assert min(widths) > 500
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")


def test_printing_unfolds_the_details(page, report):
    page.goto(report)
    page.emulate_media(media="print")
    assert page.evaluate("[...document.images].every(image => image.checkVisibility())")


@pytest.fixture(scope="module")
def board(browser, tmp_path_factory):
    folder = tmp_path_factory.mktemp("sweep")
    assert run("-m", *SMALL, "algorithm=svm,mlp", f"hydra.sweep.dir={folder}") == 0
    command = [
        sys.executable,
        "-m",
        "tensorboard.main",
        "--host",
        "127.0.0.1",
        "--port",
        "0",
        "--load_fast=false",
    ]
    with subprocess.Popen(
        [*command, "--logdir", folder], stderr=subprocess.PIPE, text=True
    ) as server:
        try:
            address = next(
                found[0] for line in server.stderr if (found := re.search(r"http://127\S+", line))
            )
            yield address
        finally:
            server.kill()


@pytest.mark.parametrize(
    ("tab", "selector", "count"),
    [
        ("scalars", "tf-scalar-card:has-text('metrics/hypothesis_stability')", 1),
        ("scalars", "tf-runs-selector .item-label-container:has-text('/algorithm=')", 2),
        (
            "hparams",
            "tf-hparams-table-view vaadin-grid-cell-content >> text=/^\\s*(svm|mlp)\\s*$/",
            2,
        ),
        ("images", "tf-image-loader:has-text('/algorithm=') img[src*='individualImage']", 4),
        ("histograms", "tf-histogram-loader:has-text('test_rows/output_change')", 2),
    ],
    ids=lambda value: value if str(value).isalpha() else "",
)
def test_a_tensorboard_tab_shows_both_jobs(page, board, tab, selector, count):
    def shows():
        page.goto("about:blank")
        page.goto(f"{board}#{tab}")
        expect(page.locator(selector)).to_have_count(count, timeout=15_000)

    try:
        shows()
    except AssertionError:  # the server may still have been reading the events
        shows()
