"""Cache probes in a results directory, keyed by the recipe, the dataset, this package's source and library versions."""

import hashlib
import json
from contextlib import suppress
from pathlib import Path

import numpy as np
import torch

from cnnrepro.data.catalogue import get_dataset_info
from cnnrepro.recipe import Recipe
from cnnrepro.records.documents import compute_digest, write_atomically
from cnnrepro.records.store import Store
from cnnrepro.training.probe import compute_probe

_SOURCES = b"".join(path.read_bytes() for path in sorted(Path(__file__).parents[1].rglob("*.py")))
CODE_VERSION = [hashlib.sha256(_SOURCES).hexdigest(), torch.__version__, np.__version__]


def get_cached_probe(recipe: Recipe, store: Store, *, read_only: bool = False) -> list[float]:
    """Return the current probe of `recipe` from the cache in `store`.

    A missing or damaged one is computed, and is written to the cache unless `read_only` is true.
    """
    if recipe.list_callables():  # a user's code can change while `CODE_VERSION` stays the same
        return compute_probe(recipe)
    fingerprint = get_dataset_info(recipe.dataset).fingerprint
    cache_key = compute_digest([CODE_VERSION, recipe.model_dump(mode="json"), fingerprint])
    path = store.work_directory / "probes" / f"{cache_key}.json"
    with suppress(OSError, ValueError, TypeError):
        cached_probe, digest = json.loads(path.read_bytes())
        if digest == compute_digest([cache_key, cached_probe]):
            return list(cached_probe)
    probe = compute_probe(recipe)
    if not read_only:
        write_atomically(path, json.dumps([probe, compute_digest([cache_key, probe])]).encode())
    return probe
