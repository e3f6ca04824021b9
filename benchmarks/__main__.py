"""Each benchmark prints a Markdown table. It requires an idle machine and the datasets (`cnnrepro data`)."""

from pathlib import Path
from typing import Annotated

import typer

from benchmarks import docs, features, interfaces
from benchmarks.results import RESULTS_PATH
from cnnrepro.errors import validate_choice

app = typer.Typer(help=__doc__, add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None)


@app.command()
def training(
    workloads: Annotated[
        list[str] | None, typer.Argument(help="Papers, and on a CPU also resnet and own-images.", show_default="all")
    ] = None,
    device: str = "cpu",
    repeats: Annotated[int, typer.Option(min=1, help="Timing rounds, on a CPU only.")] = 2,
    output: Annotated[Path, typer.Option(help="The JSON file whose rows are replaced.")] = RESULTS_PATH,
) -> None:
    """Time each paper's main arm against a conventional PyTorch script, and against Keras if that is installed."""
    # Imported late: a child process inherits its parent's peak memory, and torch's would exceed that of `report`.
    from benchmarks import cpu_training, gpu_training
    from benchmarks.workloads import MAIN_ARMS
    from cnnrepro.training.environment import get_hardware_name
    from cnnrepro.training.execution import pick_device

    torch_device = pick_device(device)
    available_names = list(MAIN_ARMS if torch_device.type == "cuda" else cpu_training.ARMS)
    workload_names = workloads or available_names
    for name in workload_names:
        validate_choice("workload", name, available_names)
    print(f"On {get_hardware_name(torch_device)}\n")
    if torch_device.type == "cuda":
        gpu_training.run_benchmark(workload_names, torch_device, output)
    else:
        cpu_training.run_benchmark(workload_names, repeats, output)


app.command("interfaces")(interfaces.run_benchmark)
app.command("features")(features.run_benchmark)
app.command("docs")(docs.update_documents)
app()
