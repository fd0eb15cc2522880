"""Datasets of plain numpy, which spare each worker the import of torch."""

import numpy as np

from tests.support import picture


def image(index, side=16):
    return np.random.default_rng(index).random((3, side, side), np.float32)


def photo(index, size=(96, 72)):
    """Channels first and normalised, as after the usual transforms."""
    return (np.moveaxis(np.asarray(picture(index, size), np.float32), -1, 0) / 255 - 0.45) / 0.22


class Made:
    """Its samples come from a function of the index, or from a fault planted there."""

    def __init__(self, length, make=lambda index: (image(index), index % 3), faults=None):
        self.length, self.make, self.faults = length, make, faults or {}

    def __len__(self):
        return self.length

    def __getitem__(self, index):
        return self.faults.get(index, self.make)(index)


class Remembering:
    """Keeps each sample that it has returned, as nonechucks does."""

    def __init__(self, dataset):
        self.dataset, self.seen = dataset, {}

    def __len__(self):
        return len(self.dataset)

    def __getitem__(self, index):
        if index not in self.seen:
            self.seen[index] = self.dataset[index]
        return self.seen[index]
