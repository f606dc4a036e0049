"""The entry point. It imports nothing heavy, so that --help answers at once."""

import errno
import gc
import io
import os
import sys
import warnings

import hydra
from hydra.core.config_store import ConfigStore
from hydra.core.plugins import Plugins
from hydra.errors import HydraException
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException
from yaml import YAMLError

from randstab.cli.arguments import conf_folder, prepared
from randstab.cli.exits import INTERRUPTED, USER_ERROR, complain
from randstab.cli.experiments import Experiments
from randstab.core.errors import RandstabError, describe


def _job(config: DictConfig) -> float | None:
    from randstab.cli.job import run_job

    return run_job(config)


def main() -> None:
    gc.set_threshold(20_000)  # importing and compiling make many objects, and little garbage
    conf = conf_folder()
    # In the store, a saved config finds these settings from its own folder too.
    settings = OmegaConf.load(conf / "command.yaml")
    ConfigStore.instance().store("randstab_command", settings, package="_global_")
    Plugins.instance().register(Experiments)
    # Otherwise Hydra prints errors itself, and exits with 1.
    os.environ["HYDRA_FULL_ERROR"] = "1"
    for name in ("RANDSTAB_DATA", "RANDSTAB_CACHE"):  # a job may change its folder
        if folder := os.environ.get(name):
            os.environ[name] = os.path.abspath(os.path.expanduser(folder))
    if isinstance(sys.stdout, io.TextIOWrapper):  # a label must not crash an ASCII terminal
        sys.stdout.reconfigure(errors="backslashreplace")
    warnings.formatwarning = lambda message, *where, **more: f"Warning: {message}\n"
    try:
        if sys.argv[1:] == ["--compile"]:
            from randstab.cli.compiling import compile_all

            return compile_all()
        sys.argv = ["randstab", *prepared(sys.argv[1:], conf)]
        hydra.main(str(conf), "config", version_base="1.3")(_job)()
    except RandstabError as error:
        complain(str(error))
        sys.exit(USER_ERROR)
    except (HydraException, OmegaConfBaseException, YAMLError) as error:
        complain(_config_error(error))
        sys.exit(USER_ERROR)
    except (OSError, MemoryError) as error:
        full = isinstance(error, MemoryError) or error.errno in (errno.ENOSPC, errno.ENOMEM)
        remedy = " Free some disk space or memory." if full else ""
        complain(f"The machine refused: {describe(error)}.{remedy}")
        sys.exit(USER_ERROR)
    except KeyboardInterrupt:
        complain("Interrupted.")
        sys.exit(INTERRUPTED)


def _config_error(error: BaseException) -> str:
    text = str(error).split("Config search path:")[0].split("See https://")[0]
    if not text.strip() and error.__cause__ is not None:
        text = str(error.__cause__)
    lines = [line.strip().rstrip(".") for line in text.splitlines() if line.strip()]
    text = ". ".join(line for line in lines if not line.startswith(("object_type=", "full_key:")))
    if options := getattr(error, "options", None):
        text = f"{text.split('. Available options')[0]}. Choose one of: {', '.join(options)}"
    if override := getattr(error, "override", None):
        text = f"Cannot read {override}: {text}"
    return f"{text}. randstab --help lists the settings."
