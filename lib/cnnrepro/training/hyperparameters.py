"""The hyperparameters that a schedule or a callback may change between epochs."""

from pydantic import BaseModel


class Hyperparameters(BaseModel):
    """The current epoch's hyperparameters. The field names are stored in checkpoints."""

    rate: float  # the learning rate
    penalty: float  # the penalty strength
    penalty_step: float  # the penalty search's next signed step
    log_rate_interval: tuple[float, float] | None = None  # the rate search's carried interval; None is the whole range
