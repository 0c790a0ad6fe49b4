"""Numbers that stand for a missing value, such as -9999."""

import numpy as np

from openmonitor.adapters.formats.arrays import Mask
from openmonitor.batch import Floats


def _nines(digits: range) -> list[float]:
    return [float("9" * whole + "." + "9" * part) for whole in digits for part in range(5)]


# Missing wherever they turn up, unless a column's other values lie around them.
SURE = np.array([-99.9, -99.99, *(-value for value in _nines(range(3, 10)))])
OVERFLOW = 9.9e36, 3.41e38  # netCDF's fill value, an instrument's overload and the largest float32
# Missing only where the start of a column shows them again and again, far from all else.
LIKELY = np.array(
    [-1.0, -9.0, -99.0, -0.99, -9.9, -9.99, -32768.0, -32767.0, 99.0, 99.9, 99.99, *_nines(range(3, 10))]
)
# Read as values otherwise, but pointed out.
SUSPECT = np.array([-32768.0, *_nines(range(4, 10))])
_WATCHED = np.concatenate([SURE, SUSPECT])
FAR = 2  # times the largest other value: lower would take the top of a skewed column for a sentinel
VARIETY = 8  # fewer distinct values may be a code, such as -1, 0, 1


def unusual(values: Floats) -> Mask:
    """A quick sieve that lets all of `sure` and `SUSPECT` through: they lie just below a power of ten."""
    unusual = (values <= -99.9) | (values >= 9999)
    if unusual.any():
        large = np.abs(values[unusual])
        unusual[unusual] = (np.log10(large) % 1 > 0.999) | (large == 32768) | (large >= OVERFLOW[0])
    return unusual


def sure(values: Floats) -> Mask:
    return np.isin(values, SURE) | ((np.abs(values) >= OVERFLOW[0]) & (np.abs(values) <= OVERFLOW[1]))


def verdicts(values: Floats) -> tuple[list[float], list[float]]:
    """From the start of a column: further numbers that mark a gap in it, and usual suspects that do not."""
    seen, counts = np.unique(values[~np.isnan(values)], return_counts=True)
    likely = np.isin(seen, LIKELY)
    rest = seen[~likely & ~sure(seen)]
    if not len(rest):
        return [], []
    marks = []
    for value in seen[likely & (counts > 1)] if len(rest) >= VARIETY else ():
        alone_below_zero = value < 0 <= rest[0] and (value != -1 or rest[0] > 0)
        if alone_below_zero or (abs(value) > 1 and abs(value) > FAR * np.abs(rest).max()):
            marks.append(float(value))
    low, high = min(rest[0] * 1.25, 0), max(rest[-1] * 1.25, 0)
    return marks, _WATCHED[(low <= _WATCHED) & (high >= _WATCHED)].tolist()
