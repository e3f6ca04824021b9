"""The user-facing exception, and the functions that detect errors."""

from collections.abc import Iterable
from difflib import get_close_matches

# What other training libraries call the settings and parameters, where the spelling alone would not find them.
ALIASES_BY_NAME = {
    "learning_rate": ("lr", "base_lr", "init_lr", "max_lr", "eta"),
    "batch_size": ("bs", "bsz", "batch"),
    "weight_decay": ("wd", "decay"),
    "optimiser": ("optimizer", "optim", "opt"),
    "initialiser": ("init", "weight_init"),
    "standardise": ("normalize", "normalise", "normalization"),
    "schedule": ("scheduler", "lr_scheduler", "lr_schedule", "sched"),
    "epochs": ("num_epochs", "n_epochs", "max_epochs", "ep"),
    "steps": ("iterations", "iters", "max_iter", "max_steps", "num_steps"),
    "milestone_epochs": ("milestones",),
    "milestone_decay": ("gamma",),
    "weight_average": ("ema", "ema_decay"),
    "label_smoothing": ("ls", "smoothing"),
    "flip": ("hflip", "horizontal_flip"),
    "loss": ("criterion",),
    "model": ("arch", "architecture", "network", "net"),
    "jobs": ("workers", "num_workers", "n_jobs"),
    "overrides": ("set", "settings"),
    "results_dir": ("out", "output", "output_dir"),
    "cuda": ("gpu",),
}
MAX_NAME_LENGTH = 200  # of the part of an unknown name that is compared and printed


class StudyError(Exception):
    """Invalid input, or a missing or corrupt file. The message names the cause and any remedy."""


def is_gpu_memory_error(error: BaseException) -> bool:
    """Return whether `error` reports a failed GPU allocation, which CUDA's libraries raise as plain runtime errors."""
    return any(text in str(error) for text in ("out of memory", "_ALLOC_FAILED", "ALLOCATION_FAILED"))


def validate_choice(kind: str, name: str, choices: Iterable[str]) -> None:
    """Raise `StudyError`, suggesting the closest match, if `name` is not in `choices`.

    `kind` is the noun for `name` in the message, such as "model".
    """
    names = sorted(choices)
    if name not in names:
        name = name[:MAX_NAME_LENGTH]
        suggestion = "".join(f" Did you mean {match!r}?" for match in _list_suggestions(name, names)[:1])
        raise StudyError(f"Unknown {kind} {name!r}.{suggestion} Choose from: {', '.join(names)}.")


def _list_suggestions(name: str, choices: list[str]) -> list[str]:
    """Return the `choices` that `name` is an alias or the last component of, then those with a similar spelling."""
    name = name.lower()
    identifier = name.replace("-", "_")
    choices_by_lowercase = {choice.lower(): choice for choice in choices}
    return [
        *(choice for choice in choices if identifier in (*ALIASES_BY_NAME.get(choice, ()), choice.rpartition(".")[2])),
        *(choices_by_lowercase[match] for match in get_close_matches(name, choices_by_lowercase, cutoff=0.3)),
    ]
