"""Warm-up, schedules, AdamW, label smoothing, cutout, mixup and a user's callables, against torch and torchvision."""

from functools import partial
from importlib import import_module
from pathlib import Path

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from torch.nn import functional
from torch.optim import lr_scheduler
from torchvision.transforms import v2

from cnnrepro.data.augmentation import cut_out_squares, mix_up_batch
from cnnrepro.errors import StudyError
from cnnrepro.records.probes import are_probes_close
from cnnrepro.records.store import Store
from cnnrepro.runs.plan import plan_runs
from cnnrepro.runs.preflight import compute_weight_bytes
from cnnrepro.runs.sweep import parse_sweep
from cnnrepro.training import probe, probe_cache, schedules
from cnnrepro.training.execution import Execution
from cnnrepro.training.fallbacks import FallbackWarning
from cnnrepro.training.probe_recipe import get_probe_key
from cnnrepro.training.runner import execute_run
from cnnrepro.training.schedules import StepSchedule, compute_step_learning_rate
from tests.helpers import tiny, tiny_callables
from tests.helpers.tiny import USER_CODE
from tests.helpers.tiny_paper import make_tiny_paper, make_tiny_run
from tests.helpers.tiny_reference import make_loader, run_plain_loop

pytestmark = pytest.mark.filterwarnings("ignore::cnnrepro.training.fallbacks.FallbackWarning")

STATIC = Execution(tiny.CPU, torch.float64, fused=True, graphs=True)
EXECUTIONS = {"plain": tiny.FLOAT64, "fused": Execution(tiny.CPU, torch.float64, fused=True), "static": STATIC}
ADAM = partial(torch.optim.Adam, lr=1e-3)
BY_STEP = {"schedule_interval": "step"}


def build_warmup(optimiser, step_count=4):
    return lr_scheduler.LinearLR(optimiser, 1 / step_count, total_iters=step_count - 1)


def build_warm_cosine(optimiser):
    schedulers = [build_warmup(optimiser), lr_scheduler.CosineAnnealingLR(optimiser, 8)]
    return lr_scheduler.SequentialLR(optimiser, schedulers, [4])


# The recipe's settings, and the plain loop's optimiser, scheduler and loss. A run has 12 steps.
METHODS = {
    "adamw": (
        {"optimiser": "adamw", "weight_decay": 0.5},
        {"optimiser": partial(torch.optim.AdamW, lr=1e-3, weight_decay=0.5)},
    ),
    "warm-up": ({"warmup_steps": 6}, {"scheduler": partial(build_warmup, step_count=6)}),
    "warm cosine": (BY_STEP | {"schedule": "cosine", "warmup_epochs": 1}, {"scheduler": build_warm_cosine}),
    "warm multistep": (
        {"schedule": "multistep", "milestone_steps": (7,), "warmup_steps": 4},
        {"scheduler": lambda x: lr_scheduler.ChainedScheduler([build_warmup(x), lr_scheduler.MultiStepLR(x, [7])])},
    ),
    "linear": (BY_STEP | {"schedule": "linear"}, {"scheduler": partial(lr_scheduler.PolynomialLR, total_iters=12)}),
    "exponential": (
        BY_STEP | {"schedule": "staircase"},
        {"scheduler": partial(lr_scheduler.ExponentialLR, gamma=0.1 ** (1 / 12))},
    ),
    "smoothed mixup": (
        {"label_smoothing": 0.2, "mixup": 1.0, "cutout": 3},
        {"loss": lambda: torch.nn.CrossEntropyLoss(label_smoothing=0.2)},
    ),
    "torch optimiser": (
        {"optimiser": "torch.optim:RMSprop", "momentum": 0.5, "weight_decay": 0.1},
        {"optimiser": partial(torch.optim.RMSprop, lr=1e-3, momentum=0.5, weight_decay=0.1)},
    ),
    "groups with user schedule": (
        {"optimiser": f"{USER_CODE}:build_grouped_optimiser", "schedule": f"{USER_CODE}:decay_inversely"},
        {
            "optimiser": partial(tiny_callables.build_grouped_optimiser, lr=1e-3),
            "scheduler": partial(lr_scheduler.LambdaLR, lr_lambda=lambda step: 4 / (4 + step)),
        },
    ),
    "wrapped optimiser": (
        {"optimiser": f"{USER_CODE}:Lookahead", "warmup_steps": 6},
        {"optimiser": partial(tiny_callables.Lookahead, lr=1e-3), "scheduler": partial(build_warmup, step_count=6)},
    ),
    "closure": (
        {"optimiser": f"{USER_CODE}:build_lbfgs"},
        {"optimiser": partial(tiny_callables.build_lbfgs, lr=1e-3)},
    ),
    "torch loss": ({"loss": "torch.nn:MultiMarginLoss"}, {"loss": torch.nn.MultiMarginLoss}),
    "stateful loss": ({"loss": f"{USER_CODE}:AnnealedLoss"}, {"loss": tiny_callables.AnnealedLoss}),
    "stateful transform": ({"batch_transform": f"{USER_CODE}:DecayingNoise"}, {}),
    "torchvision transform": ({"batch_transform": f"{USER_CODE}:cut_mix"}, {}),
}


@pytest.mark.parametrize("execution", EXECUTIONS.values(), ids=EXECUTIONS)
@pytest.mark.parametrize(("changes", "reference"), METHODS.values(), ids=METHODS)
def test_method_resumed_after_every_epoch_matches_plain_loop(changes, reference, execution):
    recipe = tiny.make_recipe(changes)
    expected = tiny.make_trainer(tiny.make_recipe(), tiny.FLOAT64).state.model
    optimiser = reference.get("optimiser", ADAM)(list(expected.parameters()))
    after_step = reference["scheduler"](optimiser).step if "scheduler" in reference else lambda: None
    criterion = reference.get("loss", torch.nn.CrossEntropyLoss)()
    run_plain_loop(expected, optimiser, make_loader(recipe, tiny.FLOAT64), criterion, after_step)
    model = tiny.train_with_resumption(recipe, execution).state.model
    torch.testing.assert_close(model.state_dict(), expected.state_dict(), rtol=0, atol=1e-7)


@pytest.mark.parametrize("name", METHODS)
def test_only_user_optimiser_or_loss_takes_eager_step(name, recwarn):
    recipe = tiny.make_recipe(METHODS[name][0])
    expects_graphs = not recipe.loss and ":" not in recipe.optimiser
    trainer, eager_batch_sizes = tiny.make_trainer(recipe, STATIC), []
    assert trainer.execution.graphs == expects_graphs
    assert [warning.category for warning in recwarn] == [FallbackWarning] * (not expects_graphs)
    if expects_graphs:
        trainer.state.step = lambda images, _targets: eager_batch_sizes.append(len(images))
        trainer.run_epoch()
        assert eager_batch_sizes == [4]  # the partial batch


@pytest.mark.parametrize(
    "changes",
    [
        {"optimiser": "adamw"},
        {"optimiser": "torch.optim:RMSprop"},
        {"warmup_steps": 500},
        {"warmup_epochs": 5},
        BY_STEP,
        {"schedule": "linear"},
        {"label_smoothing": 0.1},
        {"cutout": 2},
        {"mixup": 0.2},
        {"loss": "torch.nn:MultiMarginLoss"},
        {"batch_transform": f"{USER_CODE}:DecayingNoise"},
    ],
    ids=str,
)
def test_setting_changes_probe(changes):
    recipe = tiny.make_recipe(weight_decay=0.1, schedule="cosine")
    before, after = (probe.compute_probe_for_shape(x, (3, 8, 8), 4) for x in (recipe, recipe.with_changes(changes)))
    assert not are_probes_close(before, after)


def test_cached_probe_follows_late_change_of_user_schedule(tmp_path, monkeypatch):
    recipe, probes = make_tiny_run({"schedule": "own:schedule", "epochs": 100}).recipe, []
    for milestone in (200, 201):
        monkeypatch.setattr(schedules, "import_callable", lambda _, m=milestone: lambda step, *_: 0.1 ** (step >= m))
        probes.append(probe_cache.get_cached_probe(recipe, Store(tmp_path)))
    assert not are_probes_close(*probes)
    assert get_probe_key(recipe) != get_probe_key(recipe.with_changes({"epochs": 50}))


def test_epoch_decay_starts_after_warmup():
    recipe = tiny.make_recipe(schedule="cosine", warmup_epochs=1, learning_rate=0.8)
    rates = [compute_step_learning_rate(recipe, StepSchedule(8, 2), step) for step in range(8)]
    assert rates == pytest.approx([0.4, 0.8, 0.8, 0.8, 0.6, 0.6, 0.2, 0.2])


@settings(derandomize=True, max_examples=50, deadline=None)
@given(
    st.sampled_from(["constant", "staircase", "cosine", "linear"]),
    st.sampled_from(["epoch", "step"]),
    st.integers(0, 40),
    st.builds(StepSchedule, st.integers(1, 30), st.integers(1, 9)),
)
def test_rate_is_positive_rises_in_warmup_and_never_rises_afterwards(name, interval, warmup_steps, schedule):
    recipe = tiny.make_recipe(schedule=name, schedule_interval=interval, warmup_steps=warmup_steps, learning_rate=1)
    rates = np.array([compute_step_learning_rate(recipe, schedule, step) for step in range(schedule.steps)])
    assert ((rates > 0) & (rates <= 1)).all()
    assert (np.diff(rates[:warmup_steps]) > 0).all()
    assert (np.diff(rates[max(0, warmup_steps - 1) :]) <= 0).all()


@settings(derandomize=True, max_examples=50, deadline=None)
@given(st.integers(1, 5), st.lists(st.tuples(st.integers(0, 4), st.integers(0, 6)), min_size=1, max_size=3))
def test_cutout_matches_torchvision_erase(side, centres):
    images = torch.rand(len(centres), 2, 5, 7) + 1
    actual = cut_out_squares(images.clone(), side, torch.tensor(centres))
    for image, result, centre in zip(images, actual, centres, strict=True):
        top, left = (position - side // 2 + side for position in centre)
        erased = v2.functional.erase(functional.pad(image, (side,) * 4), top, left, side, side, torch.zeros(()))
        tiny.assert_equal(result, erased[:, side:-side, side:-side])


def test_mixup_matches_torchvision():
    images, labels, transform = torch.rand(5, 3, 4, 4), torch.tensor([0, 2, 1, 1, 3]), v2.MixUp(num_classes=4)
    transform.make_params = lambda _inputs: {"lam": 0.3}
    torch.testing.assert_close(mix_up_batch(images, labels, 4, 0.3), transform(images, labels))


def test_loader_applies_cutout_mixup_and_transform_to_training_batches_only():
    def get_batch(**changes):
        loader = make_loader(tiny.make_recipe(changes))
        tiny.assert_equal(loader.prepare_images(loader.test), plain_loader.prepare_images(loader.test))
        return next(loader.iter_training_batches(np.random.RandomState(0), 1))

    plain_loader = make_loader(tiny.make_recipe())
    images, labels = get_batch()
    is_cut = get_batch(cutout=1)[0] != images
    assert is_cut.sum((1, 2, 3)).tolist() == [3] * 8
    assert is_cut.any((0, 1)).sum() > 4  # the images have different squares
    rng = np.random.RandomState(0)
    rng.permutation(28)
    torch.testing.assert_close(get_batch(mixup=0.7), mix_up_batch(images, labels, 4, rng.beta(0.7, 0.7)))
    assert (get_batch(batch_transform=f"{USER_CODE}:DecayingNoise")[0] > images).all()


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"cutout": 29}, "cutout=29 exceeds the input size 28×28"),
        ({"loss": "absent:loss"}, "Cannot import 'absent:loss'"),
        ({"loss": "math:pi"}, "must be callable"),
        ({"loss": f"{USER_CODE}:compute_unreduced_loss"}, r"scalar tensor, not shape \(6,\)"),
        ({"optimiser": "torch.optim:Adagrad", "momentum": 0.9}, "Cannot build optimiser.*momentum"),
        ({"schedule": f"{USER_CODE}:return_negative_factor"}, "finite factor ≥ 0, not -1"),
        ({"schedule": "torch.optim.lr_scheduler:StepLR"}, r"must map \(completed_steps, steps, steps_per_epoch\)"),
        ({"batch_transform": f"{USER_CODE}:drop_labels"}, "must return two tensors"),
        ({"batch_transform": "torchvision.transforms.v2:Resize"}, "Name an instance or a function"),
        ({"model.width": 3}, "Did you mean 'model.widths'"),
    ],
    ids=str,
)
def test_invalid_setting_raises_in_preflight(changes, message):
    paper = make_tiny_paper()
    with pytest.raises(StudyError, match=message):
        compute_weight_bytes(paper.build_run(paper.get_arm("only"), "cpu", 0, changes))


@pytest.mark.parametrize(
    ("text", "expected"),
    [("1,2", [1, 2]), ("none", [None]), ("[0.5,1]", [(0.5, 1)]), ("[[1,2],[3]]", [((1, 2), (3,))]), ("a", ["a"])],
)
def test_override_accepts_undeclared_model_argument(text, expected):
    plan = plan_runs([make_tiny_paper()], "cpu", 1, [], parse_sweep(f"model.extra={text}"))
    assert [run.recipe.model_options["extra"] for (run,) in plan] == expected
    assert [run.overrides for (run,) in plan] == [{"model.extra": value} for value in expected]


def test_guide_example_trains(tmp_path, monkeypatch):
    guide = (Path(__file__).parents[2] / "book" / "guide" / "recipes.md").read_text(encoding="utf-8")
    (tmp_path / "methods.py").write_text(guide.partition("```python\n")[2].partition("```")[0], encoding="utf-8")
    monkeypatch.syspath_prepend(tmp_path)
    run = make_tiny_run(import_module("methods").SETTINGS | {"learning_rate": 0.004})
    curves = execute_run(run, Store(tmp_path / "runs"), Execution.tuned(tiny.CPU)).outcome.curves
    assert curves.epochs.learning_rate == [0.004, 0.002, 0.001]
    assert curves.train.loss[-1] < curves.train.loss[0]
