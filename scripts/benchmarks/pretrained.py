"""A public pretrained model with a new head. It needs `pip install transformers`, and downloads."""

from copy import deepcopy
from importlib.util import find_spec
from itertools import product
from typing import Any

import numpy as np
import torch

import randstab as rs
from benchmarks.timing import Bench, agree, report, timed

MODEL, EPOCHS, BATCH, RATE = "sentence-transformers/all-MiniLM-L6-v2", 5, 32, 0.01
THINGS = (
    "film meal book hotel concert lecture phone garden journey play coffee museum game album bus"
)
PRAISE = "wonderful|a delight|well worth it|better than I had hoped|superb in every way"
BLAME = "dreadful|a waste of time|not worth it|worse than I had feared|dull from start to end"


def _reviews() -> tuple[list[str], Any]:
    words = [*PRAISE.split("|"), *BLAME.split("|")]
    every = list(product(("The {} was {}.", "I found that {} {}."), THINGS.split(), words))
    order = np.random.default_rng(0).permutation(len(every))
    texts = [every[n][0].format(*every[n][1:]) for n in order]
    return texts, torch.tensor([int(words.index(every[n][2]) < 5) for n in order])


def frozen_backbone(bench: Bench) -> None:
    """MiniLM as transformers gives it, frozen, under a new classifier; 200 short texts"""
    if not find_spec("transformers"):
        print("  transformers is not installed.")
        return
    from transformers import AutoModelForSequenceClassification, AutoTokenizer

    torch.manual_seed(0)
    settings = {"classifier_dropout": 0.0, "use_kernels": False}
    module = AutoModelForSequenceClassification.from_pretrained(MODEL, **settings)
    module.base_model.requires_grad_(False)
    texts, y = _reviews()
    inputs = AutoTokenizer.from_pretrained(MODEL)(texts, padding=True, return_tensors="pt")
    data = rs.Dataset(inputs, y)
    train, test = data.take(slice(200)), data.take(slice(200, None))
    sampler = rs.BatchOrder(train, BATCH, 0).sampler(train)
    batches = [torch.tensor(rows) for _ in range(EPOCHS) for rows in sampler]

    def logits(network: Any, rows: Any) -> torch.Tensor:
        return network(**{name: values[rows] for name, values in inputs.items()}).logits

    def plain(row: int) -> Any:
        network = deepcopy(module)
        optimizer = torch.optim.Adam(network.classifier.parameters(), RATE)
        for rows in (one[one != row] for one in batches):
            optimizer.zero_grad()
            torch.nn.functional.cross_entropy(logits(network, rows), y[rows]).backward()
            optimizer.step()
        return 2 * logits(network, slice(200, None)).detach().softmax(1)[:, 1].numpy() - 1

    def mine() -> Any:
        options: Any = {"epochs": EPOCHS, "batch_size": BATCH, "learning_rate": RATE}
        learner = rs.TorchModule(module, pretrained=True, loss="log", **options)
        return rs.leave_one_out(learner, train, test.X)

    mine()
    seconds, found = timed(mine)  # a new learner, so its backbone runs again
    theirs, rows, expected = bench.loop(plain, len(train))
    report("every removal", seconds, theirs, agree(found.outputs[rows], expected, 1e-3))
    print(f"  {found.path}")


CASES = {"frozen_backbone": frozen_backbone}
