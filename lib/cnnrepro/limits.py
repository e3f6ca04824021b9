"""Upper limits on input, far above real use, so that a mistyped size is an error and does not exhaust memory."""

from collections.abc import Mapping

from cnnrepro.errors import StudyError

MAX_SEEDS = 1000
MAX_JOBS = 256
MAX_RUNS = 10_000
MAX_SWEEP_POINTS = 1000
MAX_EPOCHS = 100_000
MAX_STEPS = 10_000_000
MAX_TEXT_LENGTH = 64_000  # bytes of a YAML file, or characters of a parameter
MAX_VALUE_COUNT = 3000
MAX_NESTING_DEPTH = 20
MAX_BUILT_IN_MODEL_OPTION = 100_000
MAX_MODEL_VALUE_COUNT = 1_000_000_000
MAX_MODEL_TENSOR_COUNT = 20_000
MAXIMUM_BY_SETTING = {
    **dict.fromkeys(("epochs", "warmup_epochs"), MAX_EPOCHS),
    **dict.fromkeys(("steps", "warmup_steps", "trial_steps"), MAX_STEPS),
    **dict.fromkeys(("batch_size", "pca_templates", "pca_group"), 1_000_000),
    **dict.fromkeys(("crop", "cutout"), 4096),
    "padding": 256,
}


def validate_limit(subject: str, count: float, limit: int, unit: str) -> None:
    """Raise `StudyError` if `subject` has a `count` of `unit`, a plural noun, that is greater than `limit`."""
    if count > limit:
        raise StudyError(f"{subject} has more than {limit:,} {unit}, which is the limit.")


def validate_structure(subject: str, value: object) -> None:
    """Raise `StudyError` if `value`, named `subject`, has too many items, levels of nesting or characters.

    An item counts once for each reference to it, as in the expansion of YAML aliases.
    """
    pending, value_count, character_count = [(value, 0)], 0, 0
    while pending:
        item, depth = pending.pop()
        value_count += 1
        character_count += len(item) if isinstance(item, str) else 0
        validate_limit(subject, depth, MAX_NESTING_DEPTH, "levels of nesting")
        validate_limit(subject, value_count, MAX_VALUE_COUNT, "values")
        validate_limit(subject, character_count, MAX_TEXT_LENGTH, "characters")
        children = [*item, *item.values()] if isinstance(item, Mapping) else item
        if isinstance(children, list | tuple):
            pending.extend((child, depth + 1) for child in children)


def validate_maximum(name: str, value: object, maximum: int) -> None:
    """Raise `StudyError` if the setting `name` has a `value`, or a tuple with an item, that exceeds `maximum`."""
    for item in value if isinstance(value, tuple) else (value,):
        if isinstance(item, int | float) and item > maximum:
            raise StudyError(f"Bad {name} = {value}: the limit is {maximum:,}.")
