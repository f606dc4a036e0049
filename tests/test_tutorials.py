"""The README and the tutorials print what they show, and draw their pictures."""

import re
from pathlib import Path

import pytest
from transcript import run_blocks, stale_numbers

pytestmark = pytest.mark.slow

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/tutorials/[a-z]*.md"))]
TOLERANCES = {"network_width": 0.2}
"""Training amplifies rounding, which differs between processors."""


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_a_page_prints_what_it_shows(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MPLBACKEND", "agg")
    text = page.read_text("utf-8")
    outputs = [(block[3], printed) for block, printed in run_blocks(text) if block[3] is not None]
    assert len(outputs) == text.count("```text") > 0
    for shown, printed in outputs:
        assert stale_numbers(shown, printed, TOLERANCES.get(page.stem, 0.02)) == []
    for picture in re.findall(r'savefig\("(.*?)"', text):
        assert f"../pictures/{picture})" in text
        assert Path(picture).stat().st_size > 5000


def test_a_page_that_is_out_of_date_is_noticed():
    shown = "error 0.25 on 1,200 rows\n...\nStable."
    assert stale_numbers(shown, "error 0.26 on 1,200 rows\nmore\nStable.", 0.0) == []
    assert stale_numbers(shown, "error 0.31 on 1,200 rows\nStable.", 0.02) == [("0.25", "0.31")]
    with pytest.raises(AssertionError, match="but its code prints"):
        stale_numbers(shown, "error 0.25 on 1,200 rows\nUnstable.", 0.02)
