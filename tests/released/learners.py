"""Learners to save. Run as a program, it pickles them with their models and outputs."""

import gzip
import pickle
from pathlib import Path

from torch import nn

import randstab as rs

SAVED = Path(__file__).with_name("models.pickle.gz")

if __name__ == "__main__":
    data = rs.Synthetic("moons")(20, 0)
    learners = [
        rs.SVM(),
        rs.Bagging(rs.KernelRidge(), 3),
        rs.Calibrated(rs.FeatureSubset(rs.CrammerSinger())),
        rs.Ensemble([rs.QuantizedLinear(), rs.MLP(2, steps=3)], "adaptive"),
        rs.OutputCode(rs.TorchModule(nn.Linear(2, 1), steps=3)),
        rs.Selection(rs.grid(rs.Preprocessed(rs.SVM()), C=[1, 2])),
    ]
    fitted = [rs.as_estimator(one, "classification").fit(data.X, data.y) for one in learners]
    saved = data, [(one, one.decision_function(data.X)) for one in fitted]
    SAVED.write_bytes(gzip.compress(pickle.dumps(saved), mtime=0))
