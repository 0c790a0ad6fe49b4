"""The reported columns of a fleet, copied so that another thread can read them."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from openmonitor.batch import Floats, Labels

Counts = NDArray[np.int64]
Flags = NDArray[np.bool_]


@dataclass(frozen=True, slots=True, kw_only=True)
class Snapshot:
    """One entry a stream in every field. A number that is not known yet is NaN."""

    names: Sequence[str]
    labels: Sequence[Labels]
    models: Sequence[str]  # the model in force, such as "AR(2) + daily cycle"
    causes: Sequence[str]  # why the stream is alerting, or ""
    epsilon: Floats
    alerting: Flags  # a warning is open
    learning: Flags
    count: Counts  # values that were not missing
    missing: Counts
    mean: Floats
    value: Floats  # the last that was not missing, and what was expected of it
    expected: Floats
    lower: Floats
    upper: Floats
    coefficient: Floats  # the posterior mean and spread of the first lag's coefficient
    coefficient_sd: Floats
    first_time: Floats
    last_time: Floats  # of the last value that was not missing
    gap: Floats  # the usual seconds between values
    warnings: Counts  # alerts so far, by severity
    infos: Counts
    extensions: Counts  # the info alerts that added to the model set
    outliers: Counts

    def __len__(self) -> int:
        return len(self.names)
