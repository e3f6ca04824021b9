"""The settings that, with a seed, determine what a run computes."""

import re
from collections.abc import Mapping
from itertools import pairwise
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    ConfigDict,
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    ValidationError,
    model_validator,
)

from cnnrepro.errors import StudyError, validate_choice

type ModelOption = bool | int | float | str | tuple[ModelOption, ...] | dict[str, ModelOption] | None
UnitInterval = Annotated[float, Field(ge=0, le=1)]
InitialiserName = Literal["he", "xavier", "gaussian", "pca", "keep"]
LayerSelection = Literal["all", "convolutions", "hidden-dense"]
MODEL_PREFIX = "model."
MILESTONE_FIELDS = ("milestone_steps", "milestone_epochs")
WARMUP_FIELDS = ("warmup_steps", "warmup_epochs")
CALLABLE_FIELDS = ("dataset", "model", "optimiser", "schedule", "loss", "batch_transform")


def is_callable_reference(value: object) -> bool:
    """Return whether a setting's `value` is a "module:callable", and not a built-in name or an image directory."""
    return isinstance(value, str) and ":" in value and not value.startswith("folder:")


def _accept_names_or_callable(*names: str) -> AfterValidator:
    """Return a validator that accepts one of `names`, or a "module:callable"."""

    def validate_value(value: str) -> str:
        if value not in names and not re.fullmatch(r"\w[\w.]*:\w[\w.]*", value):
            raise ValueError(f"expected {' or '.join(map(repr, (*names, 'module:callable')))}")
        return value

    return AfterValidator(validate_value)


def get_default_initialiser(model: object) -> InitialiserName:
    """Return the initialiser of a recipe that states none: "he" for a built-in `model`, and "keep" for any other."""
    return "keep" if is_callable_reference(model) else "he"


class Recipe(BaseModel):
    """The dataset, model and training settings of a run.

    The defaults must never change, because a run's key hashes only the fields that differ from them. A new field
    therefore needs a default that preserves the previous behaviour.
    """

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    # Data
    dataset: str
    """A key of `cnnrepro.data.catalogue.DATASETS`, "folder:PATH" for a directory of images, or "module:callable"."""
    train_images: Annotated[int, Field(ge=2)] | None = None
    """The size of the training split. None uses every training image outside the validation split."""
    validation_images: NonNegativeInt = 5000
    """The number of training images held out for validation. With 0, there is no validation score or curve."""

    # Model
    model: str
    """A key of `cnnrepro.models.MODELS`, "torchvision.models:NAME", "timm:NAME" or "module:callable"."""
    model_options: dict[str, ModelOption] = {}
    """Keyword arguments of the model's constructor. As flat settings they are named `model.NAME`."""

    # Augmentation and preprocessing
    padding: NonNegativeInt = 0
    """The pixels of zero padding on each side of a training image, before its random crop."""
    crop: PositiveInt | None = None
    """The side of a square crop: random in training, central in evaluation. None keeps the image size."""
    flip: bool = False
    """Whether to flip each training image horizontally with probability 0.5."""
    brightness: NonNegativeFloat = 0.0
    """The maximum random brightness shift, on pixel values of 0 to 255."""
    contrast: UnitInterval = 0.0
    """The range of the random contrast factor, which is uniform in 1 ± `contrast`."""
    standardise: Literal["dataset", "image", "pixel-mean"] = "dataset"
    """The input normalisation. "dataset" uses per-channel training statistics, and "image" each image's own.

    "pixel-mean" subtracts the training split's mean image before any augmentation, and divides by 255.
    """
    cutout: NonNegativeInt = 0
    """The side of a square that is set to zero in each standardised training image, around a random pixel."""
    mixup: NonNegativeFloat = 0.0
    """The α of mixup, which blends pairs of images and labels by a weight from Beta(α, α) for each batch."""
    batch_transform: Annotated[str, _accept_names_or_callable()] | None = None
    """A "module:callable" that maps each training batch's (images, targets) to new ones, after all other steps."""

    # Initialisation
    initialiser: InitialiserName = "he"
    """The weight initialisation. "pca" applies to the convolutional layers; the others use He initialisation.

    "keep" leaves the weights as the model's constructor set them. A model that is not built in gets "keep" unless
    `initialiser` is given.
    """
    initialised_layers: LayerSelection = "all"
    """The layers that "xavier" or "gaussian" initialises. The others use He initialisation."""
    gaussian_std: PositiveFloat = 1.0
    """The standard deviation of the weights under `initialiser="gaussian"`."""
    pca_templates: PositiveInt = 50
    """The number of training images from which PCA initialisation computes its components."""
    pca_group: PositiveInt = 8
    """The number of feature maps in each PCA group, for every convolutional layer after the first."""
    pca_truncation: PositiveFloat | None = 2.0
    """The threshold, in standard deviations, beyond which PCA weights are resampled. None keeps them all."""
    pca_redraw: Literal["outliers", "all"] = "outliers"
    """The PCA weights to resample from the truncated normal distribution: those beyond the threshold, or all."""
    pca_dense: bool = False
    """Whether a later layer's kernel has a component on every group of channels, instead of zeros outside one group."""
    pca_norms_only: bool = False
    """Whether to replace each layer's PCA kernels with He's, rescaled to the same norm. This is an ablation."""

    # Optimisation
    optimiser: Annotated[str, _accept_names_or_callable("sgd", "adam", "adamw")] = "adam"
    """torch's `SGD`, `Adam` or `AdamW`, or a "module:callable" that builds an optimiser from parameters and `lr`."""
    learning_rate: PositiveFloat = 1e-3
    """The initial learning rate."""
    momentum: Annotated[float, Field(ge=0, lt=1)] = 0.0
    """The momentum factor. It requires `optimiser="sgd"`, or a user's optimiser."""
    nesterov: bool = False
    """Whether to use Nesterov momentum."""
    weight_decay: NonNegativeFloat = 0.0
    """The torch optimiser's own `weight_decay`, applied to every trainable parameter."""
    schedule: Annotated[str, _accept_names_or_callable("constant", "staircase", "cosine", "linear", "multistep")] = (
        "constant"
    )
    """The learning rate schedule. "staircase" decays exponentially, and "cosine" and "linear" decay to zero.

    A "module:callable" maps (completed_steps, steps, steps_per_epoch) to a factor of `learning_rate`, at each step.
    """
    schedule_interval: Literal["epoch", "step"] = "epoch"
    """How often "staircase", "cosine" and "linear" change the learning rate."""
    warmup_steps: NonNegativeInt = 0
    """The number of steps over which the learning rate rises linearly. A decay starts after them."""
    warmup_epochs: NonNegativeInt = 0
    """The duration of the warm-up in epochs, instead of `warmup_steps`."""
    total_decay: Annotated[float, Field(gt=0, le=1)] = 0.1
    """The factor by which "staircase" multiplies the learning rate over the whole run."""
    milestone_steps: tuple[PositiveInt, ...] = ()
    """The step counts after which "multistep" decays the learning rate."""
    milestone_epochs: tuple[PositiveInt, ...] = ()
    """The epoch counts after which "multistep" decays the learning rate, instead of `milestone_steps`."""
    milestone_decay: Annotated[float, Field(gt=0, le=1)] = 0.1
    """The factor by which each milestone multiplies the learning rate."""
    batch_size: Annotated[int, Field(ge=2)] = 128
    """The number of images in a training batch."""
    epochs: PositiveInt | None = None
    """The training duration in epochs. Exactly one of `epochs` and `steps` must be set."""
    steps: PositiveInt | None = None
    """The training duration in optimiser steps."""
    loss: Annotated[str, _accept_names_or_callable()] | None = None
    """A "module:callable" that maps (outputs, targets) to the training loss. None is the cross-entropy."""

    # Regularisation
    label_smoothing: Annotated[float, Field(ge=0, lt=1)] = 0.0
    """The share of each training target that is spread evenly over all classes."""
    penalty: NonNegativeFloat = 0.0
    """The strength λ of the elastic net penalty λ · (ω·Σ|w| + (1 − ω)·Σw²/2), on weights but not biases."""
    penalty_per_image: bool = False
    """Whether to divide `penalty` by the number of training images."""
    l1_share: UnitInterval = 0.0
    """The penalty's L1 ratio ω: 0 is an L2 penalty, and 1 an L1 penalty."""
    penalised_layers: LayerSelection = "all"
    """The layers whose weights are penalised. "hidden-dense" is every dense layer but the output layer."""
    weight_average: UnitInterval | None = None
    """The decay of an exponential moving average of the weights, which evaluation then uses. None disables it."""

    # Online hyperparameter search
    rate_search: bool = False
    """Whether to choose the learning rate before each epoch, by golden-section search."""
    rate_search_interval: Literal["restart", "carry"] = "restart"
    """Whether each epoch searches the whole range of rates, or shrinks the previous epoch's interval once."""
    penalty_search: bool = False
    """Whether to adjust the penalty strength before each epoch, by advance-and-retreat search from `penalty`."""
    trial_steps: PositiveInt = 20
    """The number of training steps in each search trial, up to one epoch. They are rolled back afterwards."""
    search_cost: Literal["validation", "training"] = "validation"
    """The loss that the searches minimise. The training loss includes the penalty."""

    # Evaluation and controls
    readout: Literal["trained", "least-squares"] = "trained"
    """The final model's head: as trained, or a linear layer fitted to the features by least squares."""
    dense_curves: bool = False
    """Whether to evaluate the learning curves within epochs too, for claims about convergence."""
    robustness: bool = False
    """Whether to evaluate on the test set under noise and blur too."""
    steps_on_test: bool = False
    """Whether to end each epoch with one step on a validation batch and one on the test set. For controls only."""

    @model_validator(mode="before")
    @classmethod
    def _resolve_initialiser(cls, fields: Any) -> Any:
        # A stored recipe states every field, so this never changes one.
        if isinstance(fields, dict):
            return {"initialiser": get_default_initialiser(fields.get("model"))} | fields
        return fields

    @model_validator(mode="after")
    def _validate_field_combinations(self) -> Self:
        if (self.epochs is None) == (self.steps is None):
            raise ValueError(f"set either epochs or steps, not epochs={self.epochs} and steps={self.steps}")
        if self.rate_search and self.schedule != "constant":
            raise ValueError(f"with rate_search=True the schedule must be constant, not {self.schedule!r}")
        if self.warmup_steps and self.warmup_epochs:
            raise ValueError("set either warmup_steps or warmup_epochs, not both")
        if self.rate_search and (self.warmup_steps or self.warmup_epochs):
            raise ValueError("rate_search=True requires warmup_steps=0 and warmup_epochs=0")
        if self.loss and self.label_smoothing:
            raise ValueError(f"label_smoothing applies only to the built-in loss, not to loss={self.loss!r}")
        if self.penalty_search and not self.penalty:
            raise ValueError("penalty_search=True requires an initial penalty > 0")
        if self.pca_redraw == "all" and self.pca_truncation is None:
            raise ValueError("pca_redraw='all' requires a pca_truncation other than None")
        return self

    @model_validator(mode="after")
    def _validate_momentum(self) -> Self:
        if self.momentum and self.optimiser != "sgd" and not is_callable_reference(self.optimiser):
            raise ValueError(f"momentum={self.momentum} requires optimiser='sgd', not {self.optimiser!r}")
        if self.nesterov and not self.momentum:
            raise ValueError("nesterov=True requires momentum > 0")
        return self

    @model_validator(mode="after")
    def _validate_milestones(self) -> Self:
        declared_fields = [name for name in MILESTONE_FIELDS if getattr(self, name)]
        if self.schedule == "multistep" and len(declared_fields) != 1:
            raise ValueError("schedule='multistep' requires exactly one of milestone_steps and milestone_epochs")
        for name in declared_fields:
            milestones = getattr(self, name)
            if self.schedule != "multistep":
                raise ValueError(f"{name}={milestones} requires schedule='multistep', not {self.schedule!r}")
            if any(later <= earlier for earlier, later in pairwise(milestones)):
                raise ValueError(f"{name}={milestones} must be strictly increasing")
        return self

    @model_validator(mode="after")
    def _validate_validation_split(self) -> Self:
        if self.validation_images:
            return self
        if (self.rate_search or self.penalty_search) and self.search_cost == "validation":
            raise ValueError("a search with search_cost='validation' requires validation_images > 0")
        if self.steps_on_test:
            raise ValueError("steps_on_test=True requires validation_images > 0")
        return self

    @classmethod
    def from_settings(cls, settings: Mapping[str, Any]) -> Self:
        """Build a recipe from flat `settings`, in which `model.NAME` is an entry of `model_options`.

        Raises:
            StudyError: If a setting is invalid.
        """
        fields = {key: value for key, value in settings.items() if not key.startswith(MODEL_PREFIX)}
        options = {key.removeprefix(MODEL_PREFIX): value for key, value in settings.items() if key not in fields}
        try:
            return cls(**fields, model_options=options)
        except ValidationError as error:
            first_error = error.errors()[0]
            location = f"{first_error['loc'][0]} = {first_error['input']!r}" if first_error["loc"] else "recipe"
            raise StudyError(f"Bad {location}: {first_error['msg']}.") from None

    def list_callables(self) -> list[str]:
        """Return every "module:callable" value of the recipe: the code that is not part of this package."""
        return [value for name in CALLABLE_FIELDS if is_callable_reference(value := getattr(self, name))]

    def to_settings(self) -> dict[str, Any]:
        """Return the flat settings that `from_settings` accepts."""
        options = {MODEL_PREFIX + name: value for name, value in self.model_options.items()}
        return self.model_dump(exclude={"model_options"}) | options

    def with_changes(self, changes: Mapping[str, Any]) -> Self:
        """Return a validated copy with the flat settings in `changes` applied.

        Setting `epochs` or `steps` clears the other. So does setting either warm-up or milestone field, and a
        `schedule` other than "multistep" clears both milestone fields. `build_model` validates the `model.NAME` keys.
        """
        settings = self.to_settings()
        for key in changes:
            if not key.startswith(MODEL_PREFIX):
                validate_choice("setting", key, settings)
        if changes.keys() & WARMUP_FIELDS:
            settings |= dict.fromkeys(WARMUP_FIELDS, 0)
        if changes.keys() & {"epochs", "steps"}:
            settings |= {"epochs": None, "steps": None}
        if changes.keys() & MILESTONE_FIELDS or changes.get("schedule", "multistep") != "multistep":
            settings |= dict.fromkeys(MILESTONE_FIELDS, ())
        return self.from_settings(settings | dict(changes))
