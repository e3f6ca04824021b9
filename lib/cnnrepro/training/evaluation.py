"""Compute a model's loss, accuracy and predictions in evaluation mode, without augmentation or penalty."""

from collections.abc import Iterable
from contextlib import nullcontext
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from cnnrepro.models.layers import get_logits
from cnnrepro.models.norm_folding import fold_batch_norms
from cnnrepro.records.outcome import Score
from cnnrepro.training.batches import Batch
from cnnrepro.training.cuda_streams import yield_to_scheduler
from cnnrepro.training.execution import Execution


class Evaluation(NamedTuple):
    """The mean loss, the count of correct predictions and the predicted classes, as tensors on the device."""

    loss: Tensor
    correct_count: Tensor
    predictions: Tensor

    def read_score(self) -> Score:
        """Copy the loss and the accuracy (in percent) to the host, which waits for the device."""
        yield_to_scheduler()
        return Score(loss=self.loss.item(), accuracy=round(100 * self.correct_count.item() / len(self.predictions), 4))


@torch.no_grad()
def evaluate_model(model: nn.Module, batches: Iterable[Batch], execution: Execution) -> Evaluation:
    """Evaluate `model` on `batches` without reading from the device, and restore its training mode."""
    was_training = model.training
    model.eval()
    outputs, targets = [], []
    with fold_batch_norms(model) if execution.folds_batch_norms else nullcontext():
        for images, labels in batches:
            with execution.autocast():
                outputs.append(get_logits(model(images)))
            targets.append(labels)
    model.train(was_training)
    logits, labels = torch.cat(outputs).to(execution.dtype), torch.cat(targets)
    predictions = logits.argmax(1)
    return Evaluation(functional.cross_entropy(logits, labels), (predictions == labels).sum(), predictions)
