"""Input past a limit is rejected by a process that has little memory and CPU time."""

import json
import subprocess
import sys

import pytest

from cnnrepro.errors import StudyError
from cnnrepro.models import build_model
from cnnrepro.runs.request import Request

ALIASES = "arms:\n- &a0 [x, x]\n" + "".join(f"- &a{n + 1} [{f'*a{n}, ' * 10}]\n" for n in range(9))
ALIAS_CHAIN = "arms:\n- &a0 [x]\n" + "".join(f"- &a{n + 1} [*a{n}]\n" for n in range(50))
FORTY_VALUES = list(range(2, 42))
MESSAGES_BY_DOCUMENT = {
    "overrides: {epochs: 1000000000}": "epochs = 1000000000: the limit is 100,000",
    "overrides: {steps: 1e12}": "the limit is 10,000,000",
    "overrides: {steps: 10000000}": "more than 100,000 epochs",
    "overrides: {padding: 100000}": "the limit is 256",
    "overrides: {model.widths: [8, 8, 1000000000]}": "the limit is 100,000",
    "seeds: 1000000000": "from 1 to 1,000",
    "jobs: 1000000000": "from 1 to 256",
    f"overrides: {{epochs: {FORTY_VALUES}, batch_size: {FORTY_VALUES}}}": "more than 1,000 points",
    f"overrides: {{epochs: {FORTY_VALUES}}}\nseeds: 1000": "more than 10,000 runs",
    "overrides: " + "[" * 5000 + "]" * 5000: "more than 20 levels of nesting",
    "overrides: model.a=" + "(" * 5000 + ")" * 5000: "more than 20 levels of nesting",
    ALIAS_CHAIN: "more than 20 levels of nesting",
    ALIASES: "aliases expanded, has more than 3,000 values",
    "arms: [" + "a," * 30_000 + "]": "more than 3,000 values",
    "overrides: epochs=" + "[1]," * 15_000: "more than 3,000 values",
    "#" * 1_000_000: "more than 64,000 bytes",
}
# Each command gets 2 to 3 seconds of CPU time, because RLIMIT_CPU counts whole seconds. Load does not affect it.
SCRIPT = """
import json, math, resource, sys, time
sys.modules["torch"] = None
resource.setrlimit(resource.RLIMIT_DATA, (2**30, 2**30))
resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
from cnnrepro import cli, run_command
for path in sys.argv[1:]:
    hard_limit = resource.getrlimit(resource.RLIMIT_CPU)[1]
    resource.setrlimit(resource.RLIMIT_CPU, (math.ceil(time.process_time()) + 2, hard_limit))
    sys.argv = ["cnnrepro", "run", "pca-init", "--dry-run", "-f", path]
    try:
        cli.main()
    except SystemExit as error:
        print(json.dumps(error.code))
"""


def test_command_names_the_exceeded_limit_within_capped_memory_and_cpu_time(tmp_path, monkeypatch):
    for name in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"):  # each thread's buffers count toward the memory
        monkeypatch.setenv(name, "1")
    paths = [tmp_path / f"{index}.yaml" for index in range(len(MESSAGES_BY_DOCUMENT))]
    for path, document in zip(paths, MESSAGES_BY_DOCUMENT, strict=True):
        path.write_text(document)
    output = subprocess.check_output([sys.executable, "-c", SCRIPT, *paths], cwd=tmp_path, text=True)
    for line, message in zip(output.splitlines(), MESSAGES_BY_DOCUMENT.values(), strict=True):
        assert message in json.loads(line)


def test_recursive_python_value_is_rejected():
    arms = []
    arms.append(arms)
    with pytest.raises(StudyError, match="arms has more than 20 levels"):
        Request.from_parameters(["pca-init"], profile="smoke", arms=arms)


def test_value_at_a_limit_is_accepted():
    request = Request.from_parameters(
        ["pca-init"], profile="smoke", arms="corel-he", seeds=1000, overrides="epochs=1e5"
    )
    assert (len(request.runs), request.runs[0].recipe.epochs) == (1000, 100_000)


def test_network_past_the_weight_limit_is_rejected_before_allocation():
    with pytest.raises(StudyError, match="more than 1,000,000,000 weights"):
        build_model("plain-cnn", (3, 32, 32), 10, {"widths": (2, 100_000, 100_000), "kernels": (1, 1, 3)})


def test_network_past_the_tensor_limit_is_rejected(monkeypatch):
    monkeypatch.setattr("cnnrepro.limits.MAX_MODEL_TENSOR_COUNT", 50)
    with pytest.raises(StudyError, match="more than 50 tensors"):
        build_model("cifar-resnet", (3, 32, 32), 10, {"depth": 60_002})
