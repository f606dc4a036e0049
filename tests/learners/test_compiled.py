import os
import shutil
import subprocess
import sys
from pathlib import Path

import numba
import pytest

import randstab as rs
from randstab.learners.compiled import compiled, compiled_loop


@pytest.mark.slow
def test_the_cache_follows_a_function_called_from_another_file(tmp_path):
    header = "from randstab.learners.compiled import compiled\n"
    (tmp_path / "outer.py").write_text(
        f"{header}from inner import g\n@compiled\ndef f(): return g()"
    )
    program = "from outer import f; print(f(), sum(f.stats.cache_hits.values()))"

    def value_and_hits(inner_value):
        (tmp_path / "inner.py").write_text(f"{header}@compiled\ndef g(): return {inner_value}")
        return subprocess.check_output([sys.executable, "-c", program], cwd=tmp_path).split()

    assert [value_and_hits(n) for n in (1, 1, 22)] == [[b"1", b"0"], [b"1", b"1"], [b"22", b"0"]]


def answer():
    return 42


def value_and_hits():
    function = compiled(answer)
    return function(), sum(function.stats.cache_hits.values())


def flipped(content):
    """A pickle that still loads, with other machine code in it."""
    return content.replace(b"\x2a\0\0\0", b"\x2b\0\0\0").replace(b"ELF", b"ELG")


@pytest.mark.parametrize("ending", ["nbi", "nbc"])
@pytest.mark.parametrize(
    "damage",
    [lambda old: b"", lambda old: old[: len(old) // 2], lambda old: old[::-1], flipped],
    ids=["empty", "cut short", "garbage", "changed"],
)
def test_a_damaged_cache_heals(damage, ending, monkeypatch, tmp_path):
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path))
    assert value_and_hits() == (42, 0)
    (path,) = tmp_path.rglob(f"*.{ending}")
    whole = path.read_bytes()
    path.write_bytes(damage(whole).replace(b".nbc", b".nbd"))
    assert path.read_bytes() != whole
    assert [value_and_hits(), value_and_hits()] == [(42, 0), (42, 1)]


@pytest.mark.parametrize("ending", ["nbi", "nbc"])
def test_a_cache_file_that_cannot_be_read_or_written_is_passed_over(ending, monkeypatch, tmp_path):
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path))
    value_and_hits()
    (path,) = tmp_path.rglob(f"*.{ending}")
    path.unlink()
    path.mkdir()  # permissions would not stop root; a folder does
    assert value_and_hits() == (42, 0)


@pytest.mark.slow
def test_compiled_code_is_cached_from_an_install_that_cannot_be_written(tmp_path):
    package = tmp_path / "randstab"
    shutil.copytree(Path(rs.__file__).parent, package, ignore=shutil.ignore_patterns("__pycache__"))
    (
        package / "learners/kernel/__pycache__"
    ).touch()  # permissions would not stop root; a file does
    program = (
        "import numpy, randstab; from randstab.learners.kernel.kernels import _factors as f;"
        "randstab.SVM().kernel_function(numpy.eye(2), numpy.eye(2));"
        "print(sum(f.stats.cache_hits.values()))"
    )

    def hits(home):
        env = os.environ | {"HOME": str(home), "XDG_CACHE_HOME": str(home), "NUMBA_CACHE_DIR": ""}
        return int(subprocess.check_output([sys.executable, "-c", program], cwd=tmp_path, env=env))

    assert [hits(tmp_path / "home"), hits(tmp_path / "home")] == [0, 1]
    assert hits(package / "__init__.py") == 0  # nowhere to write: slower, but it works


@pytest.mark.slow
def test_fresh_and_cached_code_give_the_same_bits(tmp_path):
    program = (
        "import randstab as rs; data = rs.Synthetic('moons', features=6)(100);"
        "print(rs.leave_one_out(rs.MLP(3, steps=10), data).held_out.tolist())"
    )
    env = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}
    command = [sys.executable, "-c", program]
    fresh, cached = (subprocess.check_output(command, env=env) for _ in range(2))
    assert list(tmp_path.rglob("*.nbc"))
    assert fresh == cached


def test_compiling_is_announced_once_and_a_constant_compiles_nothing_more(
    capsys, monkeypatch, tmp_path
):
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path))
    part = compiled_loop(lambda n: n + 1)
    whole = numba.njit(lambda: part(1) + part(2))
    with rs.show_progress():
        assert whole() == 5
        compiled_loop(lambda: 0).compile(())
    assert capsys.readouterr().err.count("Compiling") == 1
    assert len(part.signatures) == 1
