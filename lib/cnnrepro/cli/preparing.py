"""The commands that precede training: `list`, `init` and `data`."""

from pathlib import Path
from typing import Annotated

from typer import Argument

from cnnrepro.cli.completion import complete_arms, complete_papers
from cnnrepro.cli.options import DataDirOption
from cnnrepro.cli.study_loading import find_config
from cnnrepro.paths import expand_user_path


def list_names(
    paper: Annotated[
        str | None, Argument(autocompletion=complete_papers, help="Show this paper's arms, claims and settings.")
    ] = None,
    arm: Annotated[str | None, Argument(autocompletion=complete_arms, help="Show only this arm's settings.")] = None,
) -> None:
    """Show the names of the papers, their arms, and the settings."""
    from cnnrepro.papers.registry import POSITIVE_CONTROLS, get_paper, load_papers, resolve_paper_name
    from cnnrepro.report import listing
    from cnnrepro.report.terminal import print_renderables

    config = find_config()
    if paper is None:
        print_renderables(listing.build_overview(load_papers(() if config else POSITIVE_CONTROLS, config)))
        return
    declaration = get_paper(resolve_paper_name(paper, config))
    print_renderables(
        listing.build_arm_listing(declaration.get_arm(arm)) if arm else listing.build_paper_listing(declaration)
    )


def initialise_study(
    directory: Annotated[Path, Argument(metavar="DIR", help="The directory of the new study.")],
) -> None:
    """Start a study of your own. It has a module, a notebook and a _config.yml, and overwrites no file."""
    from cnnrepro.publishing.study_template import create_study

    for path in create_study(expand_user_path(directory)):
        print(f"Wrote {path}")
    print("In that directory, `cnnrepro run` trains the study, and `cnnrepro book` builds its book.")


def download_datasets(
    names: Annotated[list[str] | None, Argument(show_default="cifar10 mnist corel1000")] = None,
    data_dir: DataDirOption = None,
) -> None:
    """Download the datasets and verify their checksums."""
    from cnnrepro.data.description import describe_dataset
    from cnnrepro.data.loading import READERS, get_data_directory, load

    print(f"Datasets are stored in {get_data_directory(data_dir)}.")
    for name in names or READERS:
        load(name, data_dir)
        print(f"{describe_dataset(name)}, checked.")
