"""Shows that all of a DataLoader's batches have one shape, without reading them."""

from __future__ import annotations

import collections.abc
import math
import numbers
import re
from typing import Any, Iterator

from convcliff_worker.runner import clock
from convcliff_worker.runner.pytorch import torch

from .items import Form, form_of

_FIXES_A_SIZE = re.compile(
    r"crop|resize|patch|roi|resolution|(im(g|age)?|block|input)_?s(ize|z)|num_frames|(clip|seq|max)_?len", re.IGNORECASE
)
_MOST_CHANNELS = 4  # An axis that is no longer than this needs no account.
_DEEPEST = 8
_SPOT_CHECKS = 64


def is_even(loader: Any, batch: Form, seconds: float) -> bool:
    """Says whether no batch can be larger than one that was drawn. It may take some seconds to load samples."""
    try:
        return _has_fixed_axes(loader.dataset, batch) or _stacks_samples(loader, batch, seconds)
    except Exception:  # The data set does not take being looked at in this way, and so nothing is shown.
        return False


def _has_fixed_axes(dataset: Any, batch: Form) -> bool:
    """Says whether each axis of the large arrays is that of a tensor that holds all the samples, or of a crop."""
    count = len(dataset) if hasattr(dataset, "__len__") else math.inf
    fixed = set(_fixed_lengths(dataset, "", count, set(), _DEEPEST))
    large = [shape for shape in batch.shapes if len(shape) > 2 or shape == batch.largest()]
    return bool(fixed) and all(n in fixed or n <= _MOST_CHANNELS for shape in large for n in shape[1:])


def _fixed_lengths(value: Any, name: str, count: float, seen: set[int], depth: int) -> Iterator[int]:
    """Searches a data set and its transforms. The name is that of a value's attribute, with its owner's class."""
    shape = getattr(value, "shape", None)
    if isinstance(value, numbers.Integral):
        if _FIXES_A_SIZE.search(name):
            yield int(value)
    elif isinstance(shape, tuple) and shape[:1] >= (count,):
        yield from shape[1:]
    elif depth and id(value) not in seen and not isinstance(value, type):
        seen.add(id(value))
        if isinstance(value, (list, tuple)):
            is_table = len(value) > _MOST_CHANNELS and isinstance(value[0], numbers.Number)
            members = [] if is_table else [(name, member) for member in value[:32]]
        else:
            owner = "" if isinstance(value, torch.utils.data.Dataset) else type(value).__name__
            members = [(f"{owner}.{key}", member) for key, member in getattr(value, "__dict__", {}).items()]
        for key, member in members:
            yield from _fixed_lengths(member, key, count, seen, depth - 1)


def _stacks_samples(loader: Any, batch: Form, seconds: float) -> bool:
    """Says whether the loader refuses to put samples of two shapes in a batch, so that an odd one ends a real run.

    Samples that are not shuffled may still come in whole batches of another shape, so some are looked at.
    """
    dataset = loader.dataset
    if loader.batch_sampler is None or len(loader) >= len(dataset):
        return False
    sample = dataset[0]
    others = list(_shortened(sample))
    if len(others) < sum(len(shape) > 1 for shape in batch.shapes):  # Some array is made only as they are collated.
        return False
    if not _collates(loader, [sample, sample]) or any(_collates(loader, [sample, other]) for other in others):
        return False
    is_plain = type(loader.batch_sampler) is torch.utils.data.BatchSampler  # Another may group samples by shape.
    sampler = loader.batch_sampler.sampler if is_plain else None
    if "Random" in type(sampler).__name__ or getattr(sampler, "shuffle", False):
        return True
    deadline, last = clock.now() + seconds, len(dataset) - 1
    for i in range(_SPOT_CHECKS):  # From the end, and then ever more finely.
        if not form_of(dataset[last - int(last * (i * 0.618 % 1))]).is_within(form_of(sample)):
            return False
        if clock.now() > deadline:
            break
    return True


def _collates(loader: Any, samples: list[Any]) -> bool:
    try:
        loader.collate_fn(samples)
    except Exception:
        return False
    return True


def _shortened(sample: Any) -> Iterator[Any]:
    """Yields a copy of a sample for each array in it, in which that array is shorter on its longest axis."""
    shape = getattr(sample, "shape", None)
    if isinstance(shape, tuple):
        if shape:
            yield sample[(*[slice(None)] * list(shape).index(max(shape)), slice(-1))]
    elif isinstance(sample, collections.abc.Mapping):
        for key in sample:
            yield from ({**sample, key: other} for other in _shortened(sample[key]))
    elif isinstance(sample, list) and sample and all(isinstance(member, numbers.Number) for member in sample):
        yield sample[:-1]
    elif isinstance(sample, (list, tuple)):
        kind = list if isinstance(sample, list) else tuple
        for i, member in enumerate(sample):
            yield from (kind([*sample[:i], other, *sample[i + 1 :]]) for other in _shortened(member))
