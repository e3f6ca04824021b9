"""The commands that train: `run` and `tune`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from cnnrepro.cli.completion import complete_arms, complete_papers, complete_profiles
from cnnrepro.cli.options import DataDirOption
from cnnrepro.cli.streams import print_to_stderr
from cnnrepro.cli.study_loading import find_config
from cnnrepro.errors import StudyError
from cnnrepro.paths import expand_user_path
from cnnrepro.runs.deadline import compute_deadline

# The parameters that a suggested command repeats, with their options.
RERUN_OPTIONS = {
    "results_dir": "--results",
    "data_dir": "--data-dir",
    "device": "--device",
    "jobs": "--jobs",
    "scheduler": "--scheduler",
}


def run_papers(
    papers: Annotated[
        list[str] | None,
        Argument(
            show_default="your study's, else all five",
            autocompletion=complete_papers,
            help="Names, or paths of modules.",
        ),
    ] = None,
    profile: Annotated[
        str | None,
        Option(show_default="your study's, else smoke", autocompletion=complete_profiles, help="smoke, cpu or full."),
    ] = None,
    # `seeds` and `jobs` are parsed as in a parameters file, which rejects a leading zero.
    seeds: Annotated[str | None, Option(metavar="N", show_default="the profile's", help="The number of seeds.")] = None,
    arms: Annotated[
        list[str] | None,
        Option(
            metavar="A,B",
            show_default="the main arms",
            autocompletion=complete_arms,
            help="Names, or the word `readings`.",
        ),
    ] = None,
    device: Annotated[str | None, Option(show_default="auto", help="auto, cpu, mps, cuda or cuda:N.")] = None,
    data_dir: DataDirOption = None,
    results: Annotated[Path | None, Option(show_default="runs", help="The results directory.")] = None,
    overrides: Annotated[
        list[str] | None, Option("--set", metavar="KEY=VALUE", help="Change a setting; several values make a sweep.")
    ] = None,
    jobs: Annotated[
        str | None, Option(metavar="N", show_default="1 per core, up to 4 per GPU", help="Worker processes.")
    ] = None,
    scheduler: Annotated[str | None, Option(metavar="ADDRESS", help="Train on this Dask cluster.")] = None,
    parameters_path: Annotated[
        Path | None, Option("--parameters", "-f", help="A papermill parameters file. Options replace its entries.")
    ] = None,
    time_limit: Annotated[
        str | None, Option(metavar="25m", help="Stop within this time, with checkpoints. The same command resumes.")
    ] = None,
    dry_run: Annotated[bool, Option("--dry-run", help="List done and missing runs, and estimate the time.")] = False,
    tensorboard: Annotated[bool, Option("--tensorboard", help="Write curves under RESULTS/.work/tensorboard.")] = False,
    checks: Annotated[bool, Option(help="Compute the checks and the figure data.")] = True,
    notebooks: Annotated[bool, Option(help="Execute the notebooks.")] = True,
) -> None:
    """Train the missing runs, and execute the notebooks with papermill."""
    deadline = compute_deadline(time_limit)

    from cnnrepro.papers.registry import get_default_papers, resolve_paper_name
    from cnnrepro.run_command import train_and_report
    from cnnrepro.runs.batch import preview_study
    from cnnrepro.runs.memory_management import retain_freed_memory
    from cnnrepro.runs.parameters import load_parameters

    options: dict[str, object] = {
        "profile": profile,
        "seeds": seeds,
        "arms": arms,
        "overrides": overrides,
        "device": device,
        "jobs": jobs,
        "scheduler": scheduler,
        "data_dir": data_dir,
        "results_dir": results,
    }
    config = find_config()
    names = [resolve_paper_name(name, config) for name in papers or get_default_papers(config)]
    parameters: dict[str, object] = {"profile": config.profile if config else "smoke"}
    parameters |= load_parameters(parameters_path) if parameters_path else {}
    parameters |= {name: value for name, value in options.items() if value is not None}
    rerun_options = {option: str(parameters[name]) for name, option in RERUN_OPTIONS.items() if parameters.get(name)}
    if config and not parameters.get("results_dir"):
        parameters["results_dir"] = config.results_directory
    try:
        if dry_run:
            retain_freed_memory()  # as a worker does, whose steps this process times
            preview_study(names, **parameters)
        else:
            train_and_report(
                names, parameters, deadline, rerun_options, tensorboard=tensorboard, checks=checks, notebooks=notebooks
            )
    except KeyboardInterrupt:
        print_to_stderr("Stopped. Finished runs are kept, and the same command resumes from them.")
        raise


def tune_paper(
    paper: Annotated[str, Argument(autocompletion=complete_papers, help="A name, or the path of a module.")],
    device: Annotated[str, Option(help="auto, cpu, mps, cuda or cuda:N.")] = "auto",
    data_dir: DataDirOption = None,
    results: Annotated[Path | None, Option(show_default="runs", help="The results directory for the trials.")] = None,
) -> None:
    """Compare values of assumed settings, on validation data only."""
    from cnnrepro.papers.registry import get_paper, resolve_paper_name

    config = find_config()
    declaration = get_paper(resolve_paper_name(paper, config))
    results = expand_user_path(results or (config.results_directory if config else "runs"))
    if not declaration.tunings:
        raise StudyError(f"{declaration.name} declares no tunings.")

    from cnnrepro.records.documents import write_document
    from cnnrepro.runs import tuning
    from cnnrepro.runs.preflight import validate_writable_directory
    from cnnrepro.training.execution import Execution, pick_device

    execution, output_directory = Execution.tuned(pick_device(device)), results / "tuning" / declaration.name
    validate_writable_directory(output_directory)
    for tuning_record in tuning.tune_settings(declaration, execution, data_dir):
        write_document(output_directory, tuning_record.setting, tuning_record)
        print(f"{declaration.name}: {tuning_record.setting} for {', '.join(tuning_record.arms)}")
        for value, accuracy in tuning_record.mean_accuracies.items():
            marker = "  best" if value == tuning_record.best_value else ""
            print(f"{value:>10g}  {accuracy:6.2f}% on validation{marker}", flush=True)
