"""torch's precision flags, after a user's code has set them through either of its two interfaces."""

from contextlib import suppress

import pytest
import torch
from torch import backends

from cnnrepro.checks.torch_settings import disable_tf32
from cnnrepro.training.backend_flags import override_flags
from cnnrepro.training.execution import Execution
from tests.helpers import tiny

OPERATIONS = (backends.cudnn.conv, backends.cudnn.rnn, backends.cuda.matmul, backends.mkldnn.matmul)
USER_SETTINGS = {
    "none": (backends.cudnn, {}),
    "legacy": (backends.cudnn, {"allow_tf32": False}),
    "convolutions": (backends.cudnn.conv, {"fp32_precision": "ieee"}),
    "products": (backends.cuda.matmul, {"fp32_precision": "tf32"}),
}


def read_flags():
    flags = {"precisions": [operation.fp32_precision for operation in OPERATIONS]}
    flags |= {name: getattr(backends.cudnn, name) for name in ("enabled", "benchmark", "deterministic")}
    with suppress(RuntimeError):
        flags["allow_tf32"] = backends.cudnn.allow_tf32
    with suppress(RuntimeError):
        flags["matmul"] = torch.get_float32_matmul_precision()
    return flags


@pytest.fixture(params=USER_SETTINGS)
def user_flags(request):
    backend, flags = USER_SETTINGS[request.param]
    with override_flags(backend, **flags), override_flags(backends.cudnn, deterministic=True, benchmark=True):
        yield read_flags()


def test_disable_tf32_sets_both_interfaces_keeps_determinism_and_restores_all(user_flags):
    with disable_tf32(cudnn=False):
        assert read_flags() == {
            "precisions": ["ieee"] * 4,
            "enabled": False,
            "benchmark": False,
            "deterministic": True,
            "allow_tf32": False,
            "matmul": "highest",
        }
    assert read_flags() == user_flags


def test_step_is_captured_with_the_users_flags(user_flags):
    step, flags = tiny.make_trainer(tiny.make_recipe(), Execution(tiny.CPU, graphs=True)).step, []
    step._try_upgrade("captured", lambda: flags.append(read_flags()), graphs=False)
    assert flags == [user_flags]
    assert read_flags() == user_flags
