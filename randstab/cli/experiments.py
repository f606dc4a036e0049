"""Finding the experiments, which are beside the package in a clone and not in a wheel."""

import sys
from pathlib import Path

from hydra.core.config_search_path import ConfigSearchPath
from hydra.plugins.search_path_plugin import SearchPathPlugin

NOT_AT_HAND = (
    "randstab's experiments are not installed with the package. Clone its repository, and run "
    "this command in the clone's top folder."
)


def experiments_conf() -> Path | None:
    """Their configs: in the clone that the package is in, or else in the working folder."""
    for root in (Path(__file__).resolve().parents[2], Path.cwd()):
        if (root / "randstab").is_dir() and (root / "experiments/conf/experiment").is_dir():
            return root / "experiments/conf"
    return None


class Experiments(SearchPathPlugin):
    """Lets Hydra find the experiments' configs, and import their code."""

    def manipulate_search_path(self, search_path: ConfigSearchPath) -> None:
        if (conf := experiments_conf()) is not None:
            search_path.append("experiments", f"file://{conf}")
            if (root := str(conf.parents[1])) not in sys.path:
                sys.path.append(root)
