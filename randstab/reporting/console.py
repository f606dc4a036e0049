"""A Result in the terminal."""

import shutil
import sys

import pandas as pd
from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from randstab.core.result import ResultData
from randstab.reporting.text import cell, printable, printed_tables


def _console() -> Console:
    width = None if sys.stdout.isatty() else shutil.get_terminal_size((120, 24)).columns
    return Console(markup=False, highlight=False, emoji=False, width=width)


def print_table(title: str, frame: pd.DataFrame) -> None:
    console = _console()
    cells = {name: [cell(value) for value in column] for name, column in frame.items()}
    needed = sum(max(map(len, [str(name), *texts])) + 3 for name, texts in cells.items())
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False)
    for name, kind in frame.dtypes.items():
        # With spaces a long heading wraps at its words.
        heading = printable(name) if needed <= console.width else printable(name).replace("_", " ")
        longest_word = max(
            len(word) for text in [heading, *cells[name]] for word in text.split(" ")
        )
        table.add_column(
            Text(heading),
            justify="right" if kind.kind in "iuf" else "left",
            overflow="fold",
            min_width=min(longest_word, 32),
        )
    for line in zip(*cells.values(), strict=True):
        table.add_row(*map(Text, line))
    console.print(f"\n{printable(title)}", style="bold")
    console.print(table, crop=False)


def print_result(result: ResultData) -> None:
    for title, frame in printed_tables(result):
        print_table(title, frame)
    console = _console()
    console.print()
    for sentence in result.lines():
        line = Text(printable(sentence))
        for section in result.sections:
            if sentence.startswith(section.title):
                line.stylize("bold", 0, len(section.title))
        console.print(line, soft_wrap=True)
    for warning in result.warnings:
        console.print(f"Warning: {printable(warning.with_code)}", style="yellow", soft_wrap=True)
