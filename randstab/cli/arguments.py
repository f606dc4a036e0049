"""Command-line arguments, mended where Hydra's grammar would misread them."""

import json
import re
from pathlib import Path

from randstab.cli.experiments import NOT_AT_HAND, experiments_conf
from randstab.core.errors import ParameterError

SAVED_CONFIG_FOLDER = ".hydra"
SWEEP_FILE = "randstab_sweep.json"
_TEXT_KEYS = (
    "data.path",
    "data.test_path",
    "data.new_path",
    "study.coefficient",
    "data.sheet",
    "data.delimiter",
    "data.target",
    "data.positive",
    "data.id",
    "data.group",
    "hydra.run.dir",
    "hydra.sweep.dir",
)
_LIST_KEYS = ("data.drop", "data.keep", "data.text", "data.missing", "silence")
_NOTHING = {"ensemble": "none", "engine": "local"}
"""What null means, for the groups that can do without a choice."""
_NAME = re.compile(r"""\s*('(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*"|[^,]*[^,\s])\s*(?:,|$)""")
_RESOLVER = re.compile(r"\$\{(?:now:|oc\.|hydra|seed\}|(?:data|study|algorithm|ensemble)\.)")
_WORD = re.compile(r"(?!(?:null|true|false|inf|nan)$)[a-z][\w.-]*", re.IGNORECASE | re.ASCII)
_FOLDER_FLAGS = ("--config-path", "-cp", "--config-dir", "-cd")


def conf_folder() -> Path:
    """The built-in configs: inside the package in a wheel, and beside it in a clone."""
    package = Path(__file__).resolve().parent.parent
    return package / "conf" if (package / "conf").is_dir() else package.parent / "conf"


def prepared(arguments: list[str], conf: Path) -> list[str]:
    sweeping = bool({"-m", "--multirun"} & set(arguments))
    flags, overrides, saved, rest = [], [], [], iter(arguments)
    for argument in rest:
        key, equals, value = argument.partition("=")
        folder = next(rest, "") if key in (*_FOLDER_FLAGS, "--resume") and not equals else value
        if key in ("--config-path", "-cp", "--resume") and (saved := _saved_sweep(folder)):
            sweeping = True
            if key == "--resume":
                overrides.append(f"hydra.sweep.dir={_as_text('data.path', folder, False)}")
        elif key in _FOLDER_FLAGS:
            flags += _config_folder(key, folder, conf)
        elif key == "--resume":
            if not Path(folder, SAVED_CONFIG_FOLDER, "config.yaml").is_file():
                raise ParameterError(
                    f"{folder!r} holds no run to resume. For a sweep, repeat its command with the "
                    "same hydra.sweep.dir."
                )
            flags += _config_folder("--config-path", folder, conf)
            overrides.append(f"hydra.run.dir={_as_text('data.path', folder, False)}")
        elif key.lstrip("+") in _LIST_KEYS and equals:
            overrides.append(f"{key}={_as_lists(key, value)}")
        elif (conf / key).is_dir() and key.isalpha() and equals:
            overrides.append(f"{key}={_as_choices(key, value)}")
        elif key.lstrip("+") in _TEXT_KEYS and equals:
            overrides.append(f"{key}={_as_text(key, value, sweeping)}")
        else:
            (overrides if _is_override(argument) else flags).append(argument)
    own_configs = any(flag.startswith("--config-") for flag in flags)
    if "experiment" in map(_key, overrides) and not (own_configs or experiments_conf()):
        raise ParameterError(NOT_AT_HAND)
    replaced = {"hydra.sweep.dir", "overwrite", *map(_key, overrides)}
    kept = [one for one in saved if _is_override(one) and _key(one) not in replaced]
    # Hydra takes its overrides only as one unbroken run.
    return [*kept, *overrides, *(one for one in saved if not _is_override(one)), *flags]


def _key(override: str) -> str:
    return override.partition("=")[0].lstrip("+~")


def _is_override(argument: str) -> bool:
    return argument.startswith("~") or ("=" in argument and not argument.startswith("-"))


def _saved_sweep(folder: str) -> list[str]:
    """The arguments of the sweep that this folder holds, if it holds one."""
    if not folder or not (path := Path(folder).expanduser() / SWEEP_FILE).is_file():
        return []
    try:
        record = json.loads(path.read_text("utf-8"))
        arguments, typed_in = record["arguments"], Path(record["typed_in"])
    except (ValueError, KeyError, TypeError):
        raise ParameterError(
            f"{path} does not hold the sweep's command. Type the command again; to go on with the "
            "sweep, give it the same hydra.sweep.dir."
        ) from None
    if typed_in != Path.cwd() and any(
        _key(one).endswith("path") for one in filter(_is_override, arguments)
    ):
        raise ParameterError(f"The sweep names its files from {typed_in}. Repeat it from there.")
    return arguments


def literal(text: str) -> str:
    """Text that OmegaConf will not interpolate."""
    return re.sub(r"(\\*)\$\{", lambda found: found[1] * 2 + r"\${", text)


def _as_text(key: str, value: str, sweeping: bool) -> str:
    """A path or a column name, quoted. In a sweep, commas part the values unless a file has one."""
    if value == "null" or (len(value) > 1 and value[0] == value[-1] and value[0] in "'\""):
        return value
    several = sweeping and key.startswith("data.") and not Path(value).expanduser().is_file()
    parts = value.split(",") if several else [value]
    parts = [
        part if key.startswith("hydra.") and _RESOLVER.search(part) else literal(part)
        for part in parts
    ]
    escaped = (re.sub(r"(\\*)('|$)", lambda m: m[1] * 2 + (m[2] and "\\'"), part) for part in parts)
    return ",".join(f"'{part}'" for part in escaped)


def _as_lists(key: str, value: str) -> str:
    """One name, a list of names in any script, or in a sweep several such lists."""
    if value == "null":
        return value
    if not (value.startswith("[") and value.endswith("]")):
        return f"[{_as_text(key, value, False)}]"
    lists = (_NAME.findall(part) for part in value[1:-1].split("],["))
    return ",".join(
        f"[{','.join(_as_text(key, name, False) for name in names)}]" for names in lists
    )


def _as_choices(group: str, value: str) -> str:
    """A group's options, quoted where Hydra would read a number, a flag or null, and fail."""
    if value.startswith("{") or re.match(r"\[(?!\s*[a-z_\]])", value):
        raise ParameterError(f"Choose the {group} by name, and set its keys as {group}.KEY=VALUE.")
    if not re.fullmatch(r"[\w.+,-]*", value):
        return value
    options = (_NOTHING.get(group, one) if one == "null" else one for one in value.split(","))
    return ",".join(one if _WORD.fullmatch(one) else f"'{one}'" for one in options)


def _config_folder(flag: str, value: str, conf: Path) -> list[str]:
    """The flag with an absolute path. A run's folder stands for its saved config."""
    folder = Path(value).expanduser().resolve()
    if not value or not folder.is_dir():
        raise ParameterError(f"{flag} needs a folder, and {value!r} is not one.")
    if (folder / SAVED_CONFIG_FOLDER / "config.yaml").is_file():
        folder = folder / SAVED_CONFIG_FOLDER
    if flag in ("--config-path", "-cp") or folder.name == SAVED_CONFIG_FOLDER:
        return [f"--config-path={folder}"]
    built_in = [one for one in (conf, experiments_conf()) if one is not None and one != folder]
    for file in folder.rglob("*.yaml"):
        if any((one / file.relative_to(folder)).exists() for one in built_in):
            raise ParameterError(
                f"{file} has the name of a built-in config, so Hydra would ignore it. Rename it."
            )
    return [f"--config-dir={folder}"]
