"""Validation of a batch's parameters."""

from dataclasses import replace
from pathlib import Path

import pytest

from cnnrepro.errors import StudyError
from cnnrepro.runs.request import Request


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"papers": ["pca_int"]}, "Did you mean 'pca-init'"),
        ({"profile": "ful"}, "Did you mean 'full'"),
        ({"arms": "corel-he,corel-pac"}, "Did you mean 'corel-pca'"),
        ({"arms": "reading"}, "Did you mean 'readings'"),
        ({"device": "cdua"}, "Did you mean 'cuda'"),
        ({"overrides": "warmup_step=4"}, "Did you mean 'warmup_steps'"),
        ({"overrides": "dataset=cifar"}, "Did you mean 'cifar10'"),
        ({"overrides": "optimiser=adma"}, "'sgd' or 'adam'"),
        ({"overrides": "epochs"}, "Write KEY=VALUE"),
        ({"overrides": "learning_rate=nan"}, "finite"),
        ({"overrides": "train_images=5000"}, "Cannot take 5000 training"),
        ({"overrides": {"epochs": list(range(1, 100))}, "seeds": 1000}, "more than 10,000 runs"),
        ({"overrides": "lr=0.1"}, "Did you mean 'learning_rate'"),
        ({"overrides": "Learning-Rate=0.1"}, "Did you mean 'learning_rate'"),
        ({"overrides": "bs=64"}, "Did you mean 'batch_size'"),
        ({"overrides": "WD=0.1"}, "Did you mean 'weight_decay'"),
        ({"overrides": "optimizer=sgd"}, "Did you mean 'optimiser'"),
        ({"overrides": "scheduler=cosine"}, "Did you mean 'schedule'"),
        ({"overrides": "widths=8,8,8"}, "Did you mean 'model.widths'"),
        ({"overrides": "seed=1"}, "Set the parameter 'seeds'"),
        ({"device": "gpu"}, "Did you mean 'cuda'"),
        ({"device": 0}, "Unknown device '0'"),
        ({"arms": 0}, "Unknown arm '0'"),
        ({"results_dir": 1.1}, "results_dir must be text, not the float 1.1"),
        ({"data_dir": ["a"]}, "data_dir must be text"),
        ({"seeds": "010"}, "Bad seeds. The number 010 has a leading zero"),
        ({"seeds": "nan"}, "must be an integer"),
        ({"seeds": "2.5"}, "must be an integer"),
        ({"seeds": True}, "must be an integer"),
        ({"jobs": -1}, "jobs must be"),
        ({"jobs": 2, "scheduler": "tcp://127.0.0.1:1"}, "not both"),
    ],
)
def test_request_with_an_invalid_parameter_raises_a_specific_error(parameters, message):
    with pytest.raises(StudyError, match=message):
        Request.from_parameters(**{"papers": ["pca-init"], "profile": "smoke"} | parameters)


@pytest.mark.parametrize("word", [None, "", "none", "None", "null"])
def test_word_for_none_leaves_every_parameter_at_its_default(word):
    names = ("seeds", "arms", "overrides", "device", "jobs", "scheduler", "data_dir", "results_dir")
    request, expected = (
        Request.from_parameters(["pca-init"], profile="smoke", **parameters)
        for parameters in (dict.fromkeys(names, word), {})
    )
    assert replace(request, store=expected.store) == expected
    assert request.store.directory == Path("runs").absolute()


def test_sweep_description_lists_the_values_as_parsed():
    overrides = ["steps=1,500", "flip=yes", "model.widths=[4,8,8],[2,2,2]"]
    assert Request.from_parameters(["pca-init"], profile="smoke", overrides=overrides).sweep_description == (
        "Sweeping steps over 2 values: 1, 500\n"
        "Setting flip=True\n"
        "Sweeping model.widths over 2 values: (4, 8, 8), (2, 2, 2)"
    )
