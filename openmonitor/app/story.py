"""The demo's made-up streams: the processes of Kriegler's paper, dressed as two sensors."""

import numpy as np

from openmonitor.batch import Batch, Floats, Key

HEALTHY, MISFIT = "fan/speed", "pump/pressure"
ROWS = 1500  # a stream, one a minute
LEAK = range(1050, 1250)  # the rows in which the pressure is low
START = 1717394400.0  # 2024-06-03 06:00 UTC
SEED = 1


def streams() -> Batch:
    """The whole story, the same every time: row 2i is the fan's i-th value and row 2i + 1 the pump's."""
    noise = np.random.RandomState(SEED).standard_normal((2, ROWS))  # the generator that NumPy never changes
    speed = 1200 + 5 * _autoregression(noise[0], 0.866, 0.0)
    pressure = 50 + _autoregression(noise[1], 0.866, -0.3)
    pressure[LEAK] -= 5
    return Batch(
        keys=[Key(HEALTHY), Key(MISFIT)],
        codes=np.tile(np.arange(2, dtype=np.int32), ROWS),
        times=np.repeat(START + 60.0 * np.arange(ROWS), 2),
        values=np.column_stack([speed, pressure]).ravel(),
        source="demo",
    )


def _autoregression(noise: Floats, first: float, second: float) -> Floats:
    values = [0.0, 0.0]
    for shock in noise:
        values.append(first * values[-1] + second * values[-2] + shock)
    return np.array(values[2:])
