import os
import shutil

import numpy as np
import pytest
import requests
from hypothesis import HealthCheck, settings

from randstab.reporting.plots import pictures_of

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    max_examples=40,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")
if shutil.which("nvidia-smi") is None:  # Triton reads this when it is imported
    os.environ["TRITON_INTERPRET"] = "1"


@pytest.fixture(autouse=True)
def private_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("RANDSTAB_CACHE", str(tmp_path / "cache"))


@pytest.fixture(autouse=True)
def no_download_leaves_this_machine(monkeypatch):
    get = requests.get

    def local_only(url, *arguments, **options):
        assert str(url).startswith("http://127.0.0.1:"), url
        return get(url, *arguments, **options)

    monkeypatch.setattr(requests, "get", local_only)


@pytest.fixture(autouse=True)
def the_same_draws_in_any_order(request):
    if hasattr(request.module, "RNG"):
        request.module.RNG.bit_generator.state = np.random.default_rng(1).bit_generator.state


@pytest.fixture(autouse=True)
def one_format_of_each_chart(request, monkeypatch):
    """Hundreds of runs would each draw an SVG and a PDF that only these modules look at."""
    if request.path.stem not in ("test_paper", "test_accidents", "test_docstrings"):
        monkeypatch.setattr(pictures_of, "__defaults__", (["png"],))


@pytest.fixture
def real_data():
    folder = os.environ.get("RANDSTAB_DATA")
    if not folder or not os.path.isdir(os.path.join(folder, "ida")):
        pytest.skip("RANDSTAB_DATA does not name a folder with the IDA sets")
    return folder
