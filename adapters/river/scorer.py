"""An anomaly detector."""

import inspect

from river import base

from openmonitor.adapters.river.streams import FeatureStreams, Row


class OpenBayesScorer(FeatureStreams, base.AnomalyDetector):
    """Scores a row by its most surprising numeric feature, each of which is watched as a stream.

    About 1% of healthy rows score above 0.99, however many features they have. After a lasting shift
    the scores settle again. That holds under River's filters too: the rows that a filter holds back are
    learned all the same, since the monitor keeps outliers out of its own fit.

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
    >>> scorer = OpenBayesScorer(by="pump")
    >>> for _ in range(500):
    ...     scorer.learn_one({"pump": "north", "pressure": rng.gauss(40, 1)})
    ...     scorer.learn_one({"pump": "south", "pressure": rng.gauss(60, 1)})
    >>> [scorer.score_one({"pump": pump, "pressure": 60}) > 0.99 for pump in ("north", "south")]
    [True, False]

    """

    _offered = False  # a filter's row has been learned already, whether or not the filter passes it on

    def learn_one(self, x: Row) -> None:
        if not (self._offered and _filter_is_learning()):
            self._learn(x)
        self._offered = False

    def score_one(self, x: Row) -> float:
        if _filter_is_learning():
            self._learn(x)
            self._offered = True
        surprises = [reading.surprise for _, reading in self._read(x)]
        return max(surprises) ** len(surprises) if surprises else 0.0


def _filter_is_learning() -> bool:
    """Whether this call comes from a filter's `learn_one`, perhaps through a pipeline.

    A filter never passes on a row that it flags, so after a lasting shift `learn_one` is not called again.
    Its request for a score is the only sight of those rows, and nothing but the caller tells that from
    plain scoring, which must change nothing.
    """
    frame = inspect.currentframe()
    while (frame := frame and frame.f_back) and frame.f_code.co_name in ("score_one", "learn_one"):
        if frame.f_code.co_name == "learn_one" and isinstance(frame.f_locals.get("self"), base.AnomalyFilter):
            return True
    return False
