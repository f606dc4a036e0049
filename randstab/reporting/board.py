"""A Result as TensorBoard events."""

import html
import io
import struct
import time
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from tensorboard.compat.proto.event_pb2 import Event
from tensorboard.compat.proto.summary_pb2 import HistogramProto, Summary
from tensorboard.plugins.hparams.summary_v2 import hparams_pb
from tensorboard.plugins.text.summary_v2 import text_pb
from tensorboard.summary.writer.record_writer import RecordWriter

from randstab.core.arrays import Array
from randstab.core.result import ResultData
from randstab.reporting.text import printable
from randstab.runtime.files import write_atomically


def write_events(
    folder: Path, result: ResultData, pictures: Mapping[str, bytes], settings: Mapping[str, Any]
) -> None:
    """`settings` become this job's one HParams row."""
    values = []
    for name, estimate in result.metrics.items():
        values.append(Summary.Value(tag=f"metrics/{name}", simple_value=estimate.value))
        if estimate.stderr is not None:
            values.append(Summary.Value(tag=f"stderr/{name}", simple_value=estimate.stderr))
    for bound in result.bounds:  # the kind is in the tag, so that a sweep cannot mix kinds up
        values.append(Summary.Value(tag=f"{bound.kind}/{bound.name}", simple_value=bound.value))
    values += [Summary.Value(tag=n, histo=_histogram(v)) for n, v in result.histograms.items()]
    for name, picture in pictures.items():
        width, height = struct.unpack(">II", picture[16:24])  # from the PNG's header
        image = Summary.Image(width=width, height=height, encoded_image_string=picture)
        values.append(Summary.Value(tag=f"{result.study}/{name}", image=image))
    hparams = {
        name: value if isinstance(value, bool | int | float) else printable(value)
        for name, value in settings.items()
        if value is not None
    }
    lines = [*filter(None, result.lines()), *(f"Warning: {text}" for text in result.warnings)]
    # Inside an HTML block, TensorBoard reads no Markdown.
    text = "".join(f"<p>{html.escape(printable(line))}</p>" for line in lines)
    trial, now = "/".join(folder.resolve().parts[-2:]), time.time()
    summaries = hparams_pb(hparams, trial), Summary(value=values), text_pb("summary", text)
    events = [Event(file_version="brain.Event:2", wall_time=now)]
    events += [Event(wall_time=now, step=0, summary=summary) for summary in summaries]
    writer = RecordWriter(content := io.BytesIO())
    for event in events:
        writer.write(event.SerializeToString())
    write_atomically(folder / f"events.out.tfevents.{int(now)}.randstab", content.getvalue())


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
