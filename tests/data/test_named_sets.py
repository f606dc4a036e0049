import gzip
import hashlib
import io
import threading
import zipfile
from dataclasses import replace
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import numpy as np
import pytest
from scipy.io import savemat
from sklearn import datasets

import randstab as rs
from randstab.data import ida, large_sets
from randstab.data.download import cache_folder


@pytest.fixture
def serve(tmp_path, monkeypatch):
    """Points a source at a local server that has this content, behind one dead address."""
    server = HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path))
    threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
    monkeypatch.delenv("RANDSTAB_DATA", raising=False)
    monkeypatch.setenv("no_proxy", "127.0.0.1")

    def point(name, content, whole=True):
        source = ida.SOURCE if name == "ida" else large_sets.SOURCES[name]
        file = name.replace(" ", "-")
        (tmp_path / file).write_bytes(content if whole else content[: len(content) // 2])
        urls = tuple(f"http://127.0.0.1:{server.server_port}/{path}" for path in ("gone", file))
        source = replace(
            source, urls=urls, sha256=source.sha256 and hashlib.sha256(content).hexdigest()
        )
        if name == "ida":
            monkeypatch.setattr(ida, "SOURCE", source)
        else:
            monkeypatch.setitem(large_sets.SOURCES, name, source)

    yield point
    server.shutdown()
    server.server_close()


def zipped(files):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return buffer.getvalue()


def test_a_download_is_checked_and_cached(serve):
    heart = {"x": np.arange(8.0).reshape(4, 2), "t": [[1], [-1], [1], [-1]]}
    heart |= {"train": [[1, 2, 2], [3, 4, 1]], "test": [[3, 4], [2, 2]]}
    savemat(buffer := io.BytesIO(), {"heart": heart})  # upstream nests each set in a struct
    serve("ida", buffer.getvalue(), whole=False)
    with pytest.raises(rs.DataError, match="wrong checksum.*RANDSTAB_DATA"):
        rs.load("heart")
    assert not list((cache_folder() / "ida").iterdir())
    serve("ida", buffer.getvalue())
    assert len(rs.load("heart")) == 5
    serve("ida", b"", whole=False)
    train, test = rs.load_split("heart", 2)
    assert (list(train.X[:, 0]), list(test.y)) == ([4, 6, 0], [-1, -1])
    (cache_folder() / ida.SOURCE.file).write_bytes(b"junk")
    with pytest.raises(rs.DataError, match="damaged"):
        rs.load("heart")


@pytest.mark.parametrize("name", ["mnist", "notmnist"])
def test_images_download(serve, name):
    serve(
        f"{name} images",
        gzip.compress(bytes.fromhex("00000803 00000002 00000001 00000002 00ff3300")),
    )
    serve(f"{name} labels", gzip.compress(bytes.fromhex("00000801 00000002 0703")))
    data = rs.load(name)
    assert (data.X.tolist(), list(data.y)) == ([[0, 1], [0.2, 0]], [7, 3])


def test_covertype_downloads(serve):
    serve("covertype", gzip.compress(b"2596,51,5\n2590,56,2\n"))
    data = rs.load("covertype")
    assert (data.X.tolist(), list(data.y)) == ([[2596, 51], [2590, 56]], [5, 2])


def test_har_downloads_from_its_zip_inside_a_zip(serve):
    files = {f"UCI HAR Dataset/{p}/X_{p}.txt": "  1e-1 2\n 3 4\n 5 6\n" for p in ("train", "test")}
    files["UCI HAR Dataset/train/y_train.txt"] = "4\n1\n5\n"
    files["UCI HAR Dataset/test/y_test.txt"] = "6\n5\n2\n"
    content = zipped({"UCI HAR Dataset.zip": zipped(files)})
    serve("har", content, whole=False)
    with pytest.raises(rs.DataError, match="Could not download"):
        rs.load("har")
    serve("har", content)
    train, test = rs.load_split("har")
    assert (train.X.tolist(), list(train.y), test.X.tolist()) == (
        [[0.1, 2], [5, 6]],
        [4, 5],
        [[3, 4]],
    )


def test_the_ida_sets_have_their_published_sizes(real_data):
    sizes = [
        (400, 4900),
        (200, 77),
        (468, 300),
        (666, 400),
        (700, 300),
        (170, 100),
        (1300, 1010),
        (140, 75),
    ]
    assert [tuple(map(len, rs.load_split(name, 20))) for name in ida.IDA_SETS] == sizes
    with pytest.raises(rs.ParameterError, match="1 to 20"):
        rs.load_split("image", 21)


@pytest.mark.parametrize("name", ["breast_cancer", "diabetes", "digits", "iris", "wine"])
def test_a_bundled_set_has_its_own_column_and_class_names(name):
    data, bunch = rs.load(name), getattr(datasets, f"load_{name}")()
    names = None if isinstance(data.X, np.ndarray) else list(data.X)
    assert names == (None if name == "digits" else list(bunch.feature_names))
    assert np.array_equal(data.X, bunch.data)
    expected = bunch.target if name == "diabetes" else bunch.target_names[bunch.target]
    assert (list(data.y), data.classes is None) == (list(expected), name == "diabetes")
    assert np.array_equal(rs.load(name, task="regression").targets, bunch.target)
    assert data.leak is None


@pytest.mark.parametrize(
    ("positive", "code"), [(None, 0), (0, 0), ("0", 0), ("malignant", 0), (1, 1), ("benign", 1)]
)
def test_the_event_of_breast_cancer_is_malignant_unless_a_label_or_code_is_given(positive, code):
    data = rs.load("breast_cancer", positive=positive)
    assert data.coding.event_known
    assert np.array_equal(data.targets > 0, datasets.load_breast_cancer().target == code)
