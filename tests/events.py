"""Event files, as TensorBoard's own loader reads them."""

from tensorboard.backend.event_processing.plugin_event_multiplexer import EventMultiplexer
from tensorboard.plugins.hparams.metadata import parse_session_start_info_plugin_data
from tensorboard.util.tensor_util import make_ndarray


def loaded(folder):
    return (
        EventMultiplexer(tensor_size_guidance={"scalars": 0})
        .AddRunsFromDirectory(str(folder))
        .Reload()
    )


def curves_in(folder):
    """By run and tag, each step's value."""
    events, found = loaded(folder), {}
    for run, tags in events.PluginRunToTagToContent("scalars").items():
        for tag in tags:
            points = [
                (one.step, make_ndarray(one.tensor_proto).item())
                for one in events.Tensors(run, tag)
            ]
            assert len(dict(points)) == len(points) or tag.startswith("progress")
            found.setdefault(run, {})[tag] = dict(points)
    return found


def hparams_in(folder):
    """Each run's row."""
    rows = {}
    for run, tags in loaded(folder).PluginRunToTagToContent("hparams").items():
        (content,) = tags.values()
        values = parse_session_start_info_plugin_data(content).hparams.items()
        rows[run] = {name: getattr(value, value.WhichOneof("kind")) for name, value in values}
    return rows
