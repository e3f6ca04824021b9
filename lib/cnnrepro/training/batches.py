"""Split, shuffle, augment and standardise a dataset into the batches of one run."""

from collections.abc import Iterator

import torch
from numpy.random import RandomState
from torch import Tensor

from cnnrepro.data.augmentation import Augmentation, cut_out_squares, mix_up_batch, standardise_images
from cnnrepro.data.corruption import Corruption
from cnnrepro.data.resident import DeviceSubset, Resident
from cnnrepro.errors import StudyError
from cnnrepro.recipe import Recipe, is_callable_reference
from cnnrepro.training.cuda_streams import yield_to_scheduler
from cnnrepro.training.execution import Execution
from cnnrepro.training.user_callables import create_callable

Batch = tuple[Tensor, Tensor]  # images (N, C, H, W) and labels
STATISTICS_IMAGE_COUNT = 1000
MAX_PIXEL_VALUE = 255


class BatchLoader:
    """Produces one run's training and evaluation batches from a device-resident dataset.

    `train`, `validation` and `test` are the splits for `seed`. `shape` is the network's input shape (C, H, W), and
    `class_count` is the class count.
    """

    def __init__(self, recipe: Recipe, data: Resident, seed: int, execution: Execution) -> None:
        self.recipe, self.execution, self.class_count = recipe, execution, data.class_count
        self.train, self.validation = data.split_train_validation(seed, recipe.train_images, recipe.validation_images)
        self.test, self.seed = data.test, seed
        self.batch_transform = create_callable(recipe.batch_transform) if recipe.batch_transform else None
        _, height, width, channels = self.train.pixels.shape
        if recipe.crop and recipe.crop > min(height, width):
            raise StudyError(
                f"crop={recipe.crop} exceeds the image size {height}×{width} of dataset {recipe.dataset!r}."
            )
        self.augmentation = Augmentation(
            (height, width), recipe.padding, recipe.crop, recipe.flip, recipe.brightness, recipe.contrast
        )
        self.shape = (channels, *self.augmentation.output_size)
        if recipe.cutout > min(self.shape[1:]):
            raise StudyError(f"cutout={recipe.cutout} exceeds the input size {self.shape[1]}×{self.shape[2]}.")
        sample = self.train[:STATISTICS_IMAGE_COUNT].gather_pixels().to(execution.dtype)
        # Repeated for a whole row, because a CPU does not vectorise a broadcast over as few elements as the channels.
        self._std, self._mean = (value.repeat(self.shape[2], 1) for value in torch.std_mean(sample, dim=(0, 1, 2)))
        self._std.clamp_(min=1.0)  # avoids a division by zero for a constant channel
        uses_mean_image = recipe.standardise == "pixel-mean"
        self._mean_image = self.train.compute_mean_image(execution.dtype) if uses_mean_image else None

    def iter_training_batches(self, rng: RandomState, step_count: int) -> Iterator[Batch]:
        """Yield the first `step_count` batches of a new shuffle of the training split, augmented.

        Under mixup the labels are class probabilities, of shape (N, classes).
        """
        device, batch_size = self.execution.device, self.recipe.batch_size
        shuffled = self.train[torch.tensor(rng.permutation(len(self.train))[: step_count * batch_size], device=device)]
        parameters = None
        if self.augmentation.is_random:
            parameter_rows = self.augmentation.sample_parameters(rng, len(self.train))
            parameters = torch.from_numpy(parameter_rows[: len(shuffled)]).to(device, self.execution.dtype)
        if cutout := self.recipe.cutout:
            centres = torch.from_numpy(rng.randint(self.shape[1:], size=(len(self.train), 2))).to(device)
        chunk_size = batch_size * self.execution.batches_per_chunk
        for start in range(0, len(shuffled), chunk_size):
            chunk_slice = slice(start, start + chunk_size)
            chunk = shuffled[chunk_slice]
            pixels = self._subtract_mean_image(chunk.gather_pixels())
            if parameters is not None:
                pixels = self.augmentation.augment_images(pixels, parameters[chunk_slice])
            images = self._standardise_pixels(pixels)
            if cutout:
                images = cut_out_squares(images, cutout, centres[start : start + len(images)])
            for batch in zip(images.split(batch_size), chunk.gather_labels().split(batch_size), strict=True):
                yield self._transform_batch(*batch, rng) if self.recipe.mixup or self.batch_transform else batch
            yield_to_scheduler()

    def iter_held_out_batches(self, epoch: int) -> Iterator[Batch]:
        """Yield the batches that `steps_on_test` trains on: the validation batch of `epoch`, then the test set."""
        batch_size = self.recipe.batch_size
        start = epoch * batch_size
        indices = torch.arange(start, start + batch_size, device=self.execution.device) % len(self.validation)
        for subset in (self.validation[indices], self.test):
            yield self.prepare_images(subset), subset.gather_labels()

    def prepare_images(self, subset: DeviceSubset, corruption: Corruption | None = None) -> Tensor:
        """Return the images of `subset`, optionally corrupted, then centre-cropped and standardised: (N, C, H, W)."""
        pixels = subset.gather_pixels()
        if corruption:
            pixels = corruption(pixels.to(self.execution.dtype), subset.indices)
        return self._standardise_pixels(self.augmentation.crop_centre(self._subtract_mean_image(pixels)))

    def iter_evaluation_batches(self, subset: DeviceSubset, corruption: Corruption | None = None) -> Iterator[Batch]:
        """Yield the images and labels of `subset` in order, without augmentation."""
        batch_size = self.execution.evaluation_batch_size
        for start in range(0, len(subset), batch_size):
            batch = subset[start : start + batch_size]
            yield self.prepare_images(batch, corruption), batch.gather_labels()

    def _transform_batch(self, images: Tensor, targets: Tensor, rng: RandomState) -> Batch:
        """Return a training batch after mixup and the user's batch transform."""
        if alpha := self.recipe.mixup:
            images, targets = mix_up_batch(images, targets, self.class_count, float(rng.beta(alpha, alpha)))
        if self.batch_transform:
            match self.batch_transform(images, targets):
                case (Tensor() as images, targets) if self.recipe.loss or isinstance(targets, Tensor):
                    pass
                case _:
                    raise StudyError(
                        f"batch_transform={self.recipe.batch_transform!r} must return two tensors: (images, targets)."
                    )
        return self._set_memory_format(images), targets

    def _subtract_mean_image(self, pixels: Tensor) -> Tensor:
        """Return uncropped `pixels` minus the mean image under "pixel-mean", and unchanged otherwise."""
        return pixels if self._mean_image is None else pixels - self._mean_image

    def _standardise_pixels(self, pixels: Tensor) -> Tensor:
        """Standardise `pixels` as `recipe.standardise` specifies: (N, H, W, C) -> (N, C, H, W)."""
        pixels = pixels.to(self.execution.dtype)
        if self.recipe.standardise == "image":
            images = standardise_images(pixels)
        elif self.recipe.standardise == "pixel-mean":
            images = pixels / MAX_PIXEL_VALUE
        else:
            images = (pixels - self._mean).div_(self._std)
        return self._set_memory_format(images.permute(0, 3, 1, 2))

    def _set_memory_format(self, images: Tensor) -> Tensor:
        """Return `images` (N, C, H, W) in the execution's memory format."""
        # With one channel, `contiguous` keeps channels-last strides, which a convolution passes on. They break a
        # user's `view`, and BatchNorm's gradients on MPS in older versions of torch.
        needs_exact_strides = is_callable_reference(self.recipe.model) or self.execution.device.type == "mps"
        if needs_exact_strides and not self.execution.fused:
            return images.clone(memory_format=torch.contiguous_format)
        return images.contiguous(memory_format=self.execution.memory_format)
