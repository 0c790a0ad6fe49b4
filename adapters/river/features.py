"""A transformer."""

from river import base

from openmonitor.adapters.river.streams import FeatureStreams, Row


class OpenBayesFeatures(FeatureStreams, base.Transformer):
    """Adds ε, the surprise and the expected value of each numeric feature.

    The expected value is the one predicted before the row was seen. A row gets the same features
    when a pipeline predicts on it and when it learns from it.

    Parameters
    ----------
    by
        The feature, or list of features, whose values each get streams of their own.
    time
        The feature that holds the row's time, if any. With it the calendar's cycles are found.
    settings
        Those of `openmonitor.Monitor`.

    Attributes
    ----------
    monitors
        Each stream's `Monitor`, by feature or, with `by`, by `(*key, feature)`.

    Examples
    --------
    >>> import random
    >>> rng = random.Random(1)
    >>> features = OpenBayesFeatures()
    >>> for _ in range(500):
    ...     features.learn_one({"load": rng.gauss(40, 1)})
    >>> {name: round(value) for name, value in features.transform_one({"load": 44}).items()}
    {'load': 44, 'load_epsilon': 0, 'load_surprise': 1, 'load_expected': 40}

    """

    def learn_one(self, x: Row) -> None:
        self._learn(x)

    def transform_one(self, x: Row) -> Row:
        row = dict(x)
        for name, reading in self._read(x):
            row[f"{name}_epsilon"], row[f"{name}_surprise"], row[f"{name}_expected"] = reading
        return row
