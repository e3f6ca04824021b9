"""A user-defined paper whose network reports each step to a `StepController`, and injects faults."""

import os
import signal
import time
from pathlib import Path

import torch
from torch import nn

from cnnrepro.analysis.claims import Claim
from cnnrepro.analysis.measures import accuracy
from cnnrepro.analysis.targets import above
from cnnrepro.papers.declaration import Arm, Paper
from cnnrepro.papers.settings import assumed
from cnnrepro.training import runner
from cnnrepro.training.probe_recipe import PROBE_OVERRIDES

CONTROLLER_DIRECTORY = os.environ.get("STEP_CONTROLLER_DIRECTORY")
if CONTROLLER_DIRECTORY:
    runner.CHECKPOINT_INTERVAL_SECONDS = 0

SETTINGS = {
    "dataset": "mnist-sample",
    "model": "instrumented_paper:InstrumentedNetwork",
    "model.fault": "none",
    "train_images": 40,
    "validation_images": 20,
    "batch_size": 10,
    "epochs": 6,
    "learning_rate": 0.01,
}


class InstrumentedNetwork(nn.Module):
    """A linear classifier that triggers `fault` in each training step."""

    def __init__(self, shape, classes, fault):
        super().__init__()
        self.fault = fault
        self.layers = nn.Sequential(nn.AdaptiveAvgPool2d(7), nn.Flatten(), nn.Dropout(0.2), nn.Linear(49, classes))

    def forward(self, images):
        if self.training and len(images) > PROBE_OVERRIDES["batch_size"]:  # not in a probe or the preflight check
            record_step()
            if self.fault == "prints":
                print(".", end="", flush=True)
            if self.fault == "raises":
                raise ArithmeticError("[bold]injected[/bold]")
            if self.fault == "allocates":
                torch.empty(2**60, dtype=torch.uint8)
            if self.fault == "dies":
                os.kill(os.getpid(), signal.SIGKILL)
        return self.layers(images)


def record_step():
    """Append this process's id to the controller's log, and block while the step limit is reached."""
    if CONTROLLER_DIRECTORY:
        steps_path = Path(CONTROLLER_DIRECTORY, "steps")
        limit_path = Path(CONTROLLER_DIRECTORY, "limit")
        with steps_path.open("a") as file:
            file.write(f"{os.getpid()}\n")
        time.sleep(0.01)
        while len(steps_path.read_text().split()) >= int(limit_path.read_text()):
            time.sleep(0.05)


def make_arm(name, role="main", **changes):
    """Return an arm of two seeds. If `role` is "reading", `name` is also the fault to inject."""
    settings = SETTINGS | {"model.fault": name if role == "reading" else "none"} | changes
    return Arm(name, name, {key: assumed(value, "a test") for key, value in settings.items()}, 2, role)


PAPER = Paper(
    "instrumented",
    arms=(
        make_arm("adam"),
        make_arm("sgd", optimiser="sgd"),
        *(make_arm(fault, "reading") for fault in ("raises", "allocates", "dies", "prints")),
        make_arm("high-lr", "control", learning_rate=0.1),
    ),
    claims=(Claim("=1+[red]1", "1", "It learns", accuracy("adam"), above(10, claimed=10)),),
)
