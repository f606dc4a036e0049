"""A Result as TensorBoard events."""

import html
import io
import struct
import time
from collections import defaultdict
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
from tensorboard.compat.proto.event_pb2 import Event, SessionLog
from tensorboard.compat.proto.summary_pb2 import HistogramProto, Summary
from tensorboard.plugins.hparams.summary_v2 import hparams_pb
from tensorboard.plugins.text.summary_v2 import text_pb
from tensorboard.summary.writer.record_writer import RecordWriter

from randstab.core.arrays import Array
from randstab.core.result import NOT_ARGUMENTS, Point, ResultData, Setting
from randstab.reporting.text import printable, run_name
from randstab.runtime.files import write_atomically

EVENT_FILES = "events.out.tfevents.*.randstab"


def write_events(folder: Path, result: ResultData, pictures: Mapping[str, bytes]) -> list[Path]:
    """Each line of a curve and each setting tried is a run below `folder`. Returns the runs."""
    job = _hparams(result)
    trial = "/".join(folder.resolve().parts[-3:])
    runs = curve_events(result.points)
    runs[""] += [event_at(summary) for summary in _overview(result, pictures)]
    for number, setting in enumerate(result.settings):
        name = f"settings/{number} {run_name(setting.named)}"
        row = _hparams_row(_with_setting(job, setting), f"{trial}/{name}")
        runs[name] = [event_at(row), event_at(scalars("metrics", setting.figures))]
    if not result.settings:  # or else the job's own settings are not what its figures are of
        runs[""].append(event_at(_hparams_row(job, trial)))
    return _written(folder, runs)


def write_means(folder: Path, sweep: ResultData, pictures: Mapping[str, bytes]) -> None:
    """A sweep's curves, each line as a run below `folder`; and its charts and summary."""
    for stale in folder.rglob(EVENT_FILES):
        stale.unlink()
    runs = curve_events(sweep.points)
    runs[""] += map(event_at, _overview(sweep, pictures))
    _written(folder, runs)


def _written(folder: Path, runs: Mapping[str, list[Event]]) -> list[Path]:
    for name, events in runs.items():
        earlier = list((folder / name).glob(EVENT_FILES))
        path = folder / name / event_file()
        write_atomically(path, records([*opening(), *events]))
        for stale in earlier:
            stale.unlink(missing_ok=True)
    return [folder / name for name in runs]


def event_file() -> str:
    """TensorBoard reads a run's files in the order of their names."""
    seconds, rest = divmod(time.time_ns(), 10**9)
    return f"events.out.tfevents.{seconds}.{rest:09}.randstab"


def opening() -> list[Event]:
    return [Event(file_version="brain.Event:2", wall_time=time.time()), restart()]


def restart() -> Event:
    """Makes a running TensorBoard forget the run's earlier points."""
    return Event(wall_time=time.time(), step=0, session_log=SessionLog(status=SessionLog.START))


def records(events: Iterable[Event]) -> bytes:
    writer = RecordWriter(content := io.BytesIO())
    for event in events:
        writer.write(event.SerializeToString())
    return content.getvalue()


def curve_events(points: Iterable[Point]) -> dict[str, list[Event]]:
    """The points' events, by run. Lines with one tag in different runs are drawn together."""
    runs = defaultdict(list)
    for point in sorted(points, key=lambda point: point.step):
        summary = scalars(f"along_{point.axis}", point.figures)
        runs[point.line and run_name({"": point.line})].append(event_at(summary, point.step))
    return runs


def scalars(group: str, figures: Mapping[str, float]) -> Summary:
    return Summary(
        value=[Summary.Value(tag=f"{group}/{n}", simple_value=v) for n, v in figures.items()]
    )


def event_at(summary: Summary, step: int = 0) -> Event:
    return Event(wall_time=time.time(), step=step, summary=summary)


def _overview(result: ResultData, pictures: Mapping[str, bytes]) -> list[Summary]:
    metrics = result.metrics.items()
    # The kind is in the tag, so that a sweep cannot mix kinds up.
    values = [Summary.Value(tag=f"{b.kind}/{b.name}", simple_value=b.value) for b in result.bounds]
    values += [Summary.Value(tag=n, histo=_histogram(v)) for n, v in result.histograms.items()]
    for name, picture in pictures.items():
        width, height = struct.unpack(">II", picture[16:24])  # from the PNG's header
        image = Summary.Image(width=width, height=height, encoded_image_string=picture)
        values.append(Summary.Value(tag=f"{result.study}/{name}", image=image))
    lines = [
        *filter(None, result.lines()),
        *(f"Warning: {one.with_code}" for one in result.warnings),
    ]
    # Inside an HTML block, TensorBoard reads no Markdown.
    text = "".join(f"<p>{html.escape(printable(line))}</p>" for line in lines)
    return [
        scalars("metrics", {name: one.value for name, one in metrics}),
        scalars("stderr", {name: one.stderr for name, one in metrics if one.stderr is not None}),
        Summary(value=values),
        text_pb("summary", text),
    ]


def _hparams(result: ResultData) -> dict[str, Any]:
    """One flat row. A section's name stands for the section, and what repeats a key is left out."""
    config = result.config
    row: dict[str, Any] = {"study": result.study}
    if not config:
        return row
    for section, values in config.items():
        if not isinstance(values, dict):
            row[section] = values
            continue
        row[section] = values.get("name", values.get("_target_"))
        for key, value in values.items():
            repeated = section == "study" and key in config
            if not (key in NOT_ARGUMENTS or key.startswith("_") or value == [] or repeated):
                row[f"{section}.{key}"] = value
    del row["overwrite"]
    if config["study"].get("takes") == "nothing":
        return {key: value for key, value in row.items() if key.startswith(("study", "seed"))}
    if config["study"].get("learners") and result.settings:
        row = {key: value for key, value in row.items() if not key.startswith("algorithm")}
    return row | {"data": result.data.get("name")}


def _with_setting(job: dict[str, Any], setting: Setting) -> dict[str, Any]:
    """Each value takes the place of the config's key of that name."""
    row = dict(job)
    for name, value in setting.values.items():
        keys = [key for key in job if key.rpartition(".")[2] == name]
        row |= dict.fromkeys(keys or [name], value)
    return row


def _hparams_row(row: Mapping[str, Any], trial: str) -> Summary:
    plain = {
        name: value if isinstance(value, bool | int | float) else printable(value)
        for name, value in row.items()
        if value is not None
    }
    return hparams_pb(plain, trial)


def _histogram(values: Array) -> HistogramProto:
    low, high = float(values.min()), float(values.max())
    high = max(high, low + 1e-9 * max(abs(low), 1))
    counts, edges = np.histogram(values, 30, (low, high))
    return HistogramProto(
        min=low,
        max=high,
        num=len(values),
        sum=float(values.sum()),
        sum_squares=float(values @ values),
        bucket_limit=edges[1:].tolist(),
        bucket=counts.tolist(),
    )
