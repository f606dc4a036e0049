"""Running the command line, in this process or in a new one."""

import json
import os
import signal
import subprocess
import sys
from unittest import mock

from randstab.cli.main import main

SMALL = ["data=moons", "data.rows=60", "draws=2"]


def run(*arguments):
    """The exit code."""
    with (
        mock.patch.object(sys, "argv", ["randstab", *map(str, arguments)]),
        mock.patch.dict(os.environ),
    ):
        try:
            main()
        except SystemExit as stop:
            return stop.code or 0
    return 0


def run_apart(*arguments, **options):
    command = [sys.executable, "-m", "randstab", *map(str, arguments)]
    # A suite started in the background ignores Ctrl-C, and its children would inherit that.
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        return subprocess.run(command, capture_output=True, text=True, timeout=300, **options)
    finally:
        signal.signal(signal.SIGINT, before)


def result_in(folder):
    def refuse(constant):
        raise AssertionError(f"{constant} is not JSON")

    return json.loads((folder / "result.json").read_text("utf-8"), parse_constant=refuse)
