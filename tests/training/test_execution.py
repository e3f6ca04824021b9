"""Tests of device selection, mixed precision and fused execution."""

import pytest
import torch
from torch.nn.utils import parameters_to_vector

from cnnrepro.errors import StudyError
from cnnrepro.training import devices
from cnnrepro.training.execution import Execution, pick_device
from tests.helpers import tiny

NETWORKS = {
    "factorized-lenet": {"model.widths": (4, 8), "model.hidden": (12,)},
    "recurrent-cnn": {"model.width": 8, "model.kernel": 3},
    "multiscale-fusion": {"model.widths": (4,), "model.hidden": (8,), "model.dropout": 0.0},
}


def flatten_weights(model):
    return parameters_to_vector(weight.detach().contiguous() for weight in model.parameters())


def compute_weight_change(recipe, execution):
    """Return the final minus the initial weights. The weights themselves would be close after any short run."""
    initial_weights = flatten_weights(tiny.make_trainer(recipe, execution).state.model)
    return flatten_weights(tiny.train_all_epochs(recipe, execution).finish_training().model) - initial_weights


@pytest.mark.parametrize("model", NETWORKS)
@pytest.mark.parametrize("optimiser", ["sgd", "adam"])
@pytest.mark.parametrize(("mixed", "tolerance"), [(False, 0.05), (True, 0.35)], ids=["float32", "bfloat16"])
def test_tuned_execution_matches_float32_within_rounding(model, optimiser, mixed, tolerance):
    settings = {"schedule": "staircase", "penalty": 0.01, "l1_share": 0.5, "weight_average": 0.9, "flip": True}
    recipe = tiny.make_recipe({"model": model} | NETWORKS[model] | settings, optimiser=optimiser, epochs=2)
    plain, tuned = (
        compute_weight_change(recipe, tiny.FLOAT32),
        compute_weight_change(recipe, Execution(tiny.CPU, mixed=mixed, fused=True)),
    )
    assert (tuned - plain).norm() < tolerance * plain.norm()


def test_final_model_after_fused_training_calls_every_layer():
    recipe = tiny.make_recipe({"model": "factorized-lenet"} | NETWORKS["factorized-lenet"], epochs=1)
    trainer, called_layers = tiny.make_trainer(recipe, Execution(tiny.CPU, fused=True)), []
    trainer.run_epoch()
    model = trainer.finish_training().model
    layers = [layer for layer in model.modules() if isinstance(layer, torch.nn.Conv2d)]
    for layer in layers:
        layer.register_forward_hook(lambda layer, _inputs, _output: called_layers.append(layer))
    model(torch.zeros(1, *trainer.loader.shape))
    assert called_layers == layers


def test_mixed_precision_keeps_weights_in_float32():
    trainer, logit_dtypes = tiny.make_trainer(tiny.make_recipe(), Execution(tiny.CPU, mixed=True, fused=True)), set()
    trainer.state.model.register_forward_hook(lambda _model, _inputs, logits: logit_dtypes.add(logits.dtype))
    trainer.run_epoch()
    assert logit_dtypes == {torch.bfloat16}
    assert {tensor.dtype for tensor in trainer.state.list_tensors()} == {torch.float32}


@pytest.fixture
def device_stub(monkeypatch):
    """Return a function that sets the GPU count and the MPS availability that torch reports."""

    def stub_devices(gpu_count, has_mps):
        monkeypatch.setattr(torch.cuda, "device_count", lambda: gpu_count)
        monkeypatch.setattr(torch.backends.mps, "is_available", lambda: has_mps)
        monkeypatch.setattr(devices, "_find_device_fault", lambda _: None)

    return stub_devices


@pytest.mark.parametrize(
    ("gpu_count", "has_mps", "name", "expected"),
    [
        (0, False, "auto", "cpu"),
        (0, True, "auto", "mps"),
        (2, True, "auto", "cuda:0"),
        (2, False, "cuda", "cuda:0"),
        (2, False, "cuda:1", "cuda:1"),
        (2, False, "cpu", "cpu"),
    ],
)
def test_pick_device_available_name_returns_device(device_stub, gpu_count, has_mps, name, expected):
    device_stub(gpu_count, has_mps)
    assert pick_device(name) == torch.device(expected)


@pytest.mark.parametrize(("gpu_count", "name"), [(0, "cuda"), (1, "cuda:1"), (1, "mps"), (1, "gpu")])
def test_pick_device_unavailable_name_raises(device_stub, gpu_count, name):
    device_stub(gpu_count, False)
    with pytest.raises(StudyError, match=f"no device '{name}'.*cpu"):
        pick_device(name)


@pytest.mark.parametrize(("capability", "precision"), [((7, 5), "float32"), ((8, 0), "mixed bfloat16")])
def test_tuned_uses_bfloat16_only_with_native_support(monkeypatch, capability, precision):
    monkeypatch.setattr(torch.cuda, "get_device_capability", lambda _: capability)
    assert Execution.tuned(torch.device("cuda:0")).precision == precision


@pytest.mark.parametrize(
    ("device", "graphs_variable", "steps", "expected"),
    [
        ("cuda", "0", 10**6, (False, False)),
        ("cuda", "", 10**6, (True, True)),
        ("cuda", "", 1000, (True, False)),
        ("cuda", "1", 10**6, (True, True)),
        ("cpu", "1", 10**6, (False, False)),
    ],
)
def test_tuned_on_gpu_enables_graphs_and_compiles_only_long_runs(monkeypatch, device, graphs_variable, steps, expected):
    monkeypatch.setattr(torch.cuda, "get_device_capability", lambda _: (9, 0))
    monkeypatch.setenv("CNNREPRO_GRAPHS", graphs_variable)
    execution = Execution.tuned(torch.device(device), steps)
    assert (execution.graphs, execution.compiled) == expected
