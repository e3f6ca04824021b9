"""Summarise a dataset in one line, so that a user sees how it was read."""

from cnnrepro.data import image_directory
from cnnrepro.data.catalogue import get_dataset_info
from cnnrepro.data.directory_layout import format_names


def describe_dataset(name: str) -> str:
    """Return one line with the image counts and the classes of the dataset `name`.

    For an image directory it also gives the layout, the number of unused images, and any rescaled value range.
    """
    dataset_info = get_dataset_info(name)
    counts = f"{dataset_info.train_size:,} training and {dataset_info.test_size:,} test images"
    clauses = [f"{counts} in {len(dataset_info.classes)} classes ({format_names(dataset_info.classes)})"]
    if name.startswith(image_directory.PREFIX):
        listing = image_directory.scan_directory(name)
        clauses.append(f"layout {listing.layout}")
        if listing.unused_count:
            clauses.append(f"{listing.unused_count:,} left out as duplicates or outside that layout")
        clauses += [
            f"{sample_type} samples scaled from the range {low:g} to {high:g}"
            for sample_type, (low, high) in listing.value_ranges.items()
        ]
    return f"{name}: {'; '.join(clauses)}"
