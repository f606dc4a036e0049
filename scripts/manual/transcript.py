"""Runs a page's code, and compares what it prints with what the page shows.

A `text` block straight after a `python` or `sh` block is its output, where `...` stands for what is
left out. `python scripts/manual/transcript.py PAGE...` brings the pages' numbers and pictures up to
date, and fills any `text` block that is empty.
"""

import io
import math
import re
import shlex
import shutil
import sys
import tempfile
import textwrap
from collections.abc import Iterator
from contextlib import chdir, redirect_stdout
from pathlib import Path
from unittest import mock

from randstab.cli.main import main

BLOCK = re.compile(r"```(python|sh)\n(.*?)```(?:\n\n```text\n(.*?)```)?", re.DOTALL)
NUMBER = r"(?<![\w.])(-?\d[\d,]*(?:\.\d+)?(?:e-?\d+)?)(?<!,)"


def run_blocks(page: str) -> Iterator[tuple[re.Match[str], str]]:
    """Each block with what it printed. They run in order, here, and share their variables."""
    variables = {"__name__": "tutorial"}
    for block in BLOCK.finditer(page):
        with redirect_stdout(io.StringIO()) as printed:
            if block[1] == "python":
                exec(block[2], variables)
            else:
                for line in block[2].replace("\\\n", "").splitlines():
                    _run_command(shlex.split(line, comments=True))
        yield block, printed.getvalue()


def _run_command(words: list[str]) -> None:
    if words[0] == "randstab":  # the others install, or serve until they are stopped
        with mock.patch.object(sys, "argv", words), mock.patch.dict("os.environ", COLUMNS="100"):
            main()


def printed_numbers(shown: str, printed: str) -> list[str]:
    """The printed number for each that is shown. The words around them must be the same."""
    parts = [re.split(NUMBER, part.strip())[::2] for part in shown.split("...")]
    words = [[r"\s+".join(map(re.escape, re.split(r"\s+", one))) for one in part] for part in parts]
    found = re.fullmatch(".*?".join(NUMBER.join(part) for part in words), printed.strip(), re.S)
    if found is None:
        raise AssertionError(f"The page shows\n{shown}\nbut its code prints\n{printed}")
    return list(found.groups())


def stale_numbers(shown: str, printed: str, tolerance: float) -> list[tuple[str, str]]:
    """Those that are off by over one in the last digit, and by over this share."""
    pairs = zip(re.findall(NUMBER, shown), printed_numbers(shown, printed), strict=True)
    return [(old, new) for old, new in pairs if not _agree(old, new, tolerance)]


def _agree(old: str, new: str, tolerance: float) -> bool:
    decimals = re.search(r"\.(\d+)$", old)
    last_digit = 1.01 * 10.0 ** -len(decimals[1]) if decimals else 0.0
    first, second = (float(text.replace(",", "")) for text in (old, new))
    return math.isclose(first, second, rel_tol=tolerance, abs_tol=last_digit)


def refresh(path: Path) -> None:
    page = path.read_text("utf-8")
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        for block, printed in reversed(list(run_blocks(page))):
            if block[3] is not None:
                page = page[: block.start(3)] + _updated(block[3], printed) + page[block.end(3) :]
        for picture in re.findall(r"\]\(([\w./]+\.png)\)", page):
            if Path(Path(picture).name).exists():
                shutil.copy(Path(picture).name, path.parent / picture)
    path.write_text(page, "utf-8")


def _updated(shown: str, printed: str) -> str:
    if not shown:
        return "".join(_wrapped(line.rstrip()) + "\n" for line in printed.strip("\n").splitlines())
    numbers = iter(printed_numbers(shown, printed))
    return re.sub(NUMBER, lambda old: next(numbers), shown)


def _wrapped(line: str) -> str:
    is_of_a_table = "  " in line.strip() or " " not in line
    return line if is_of_a_table else textwrap.fill(line, 88, subsequent_indent="   ")


if __name__ == "__main__":
    for name in sys.argv[1:]:
        refresh(Path(name).resolve())
