"""openmonitor in River: a drift detector in a forest, and a regression that is asked what it lacks.

python examples/in_river.py
"""

import math
import random
from itertools import chain

from river import drift, evaluate, forest, linear_model, metrics, preprocessing
from river.datasets import synth

from openmonitor.adapters.river import Monitored, OpenBayesDrift


def forest_on_a_changing_concept() -> None:
    for name, detectors in {
        "ADWIN": {},
        "OpenBayesDrift": {"drift_detector": OpenBayesDrift(), "warning_detector": drift.NoDrift()},
    }.items():
        rows = chain(synth.Sine(0, seed=1).take(2000), synth.Sine(1, seed=2).take(2000))
        model = forest.ARFClassifier(seed=1, **detectors)
        score = evaluate.progressive_val_score(rows, model, metrics.Accuracy())
        print(f"{name}: {score}, {model.n_drifts_detected()} trees replaced")


def demand(hours: int = 3000):
    """Follows the temperature, has a daily cycle that the model is not told of, and jumps at the end."""
    rng = random.Random(1)
    for hour in range(hours):
        temperature = rng.gauss(15, 5)
        cycle = 3 * math.sin(2 * math.pi * hour / 24)
        jump = 12 if hour >= hours - 20 else 0
        yield {"temperature": temperature}, 50 - temperature + cycle + jump + rng.gauss(0, 1)


def regression_that_lacks_a_cycle() -> None:
    model = Monitored(preprocessing.StandardScaler() | linear_model.LinearRegression(), season=24)
    for x, y in demand():
        model.learn_one(x, y)
        for event in model.new_events:
            if event.kind == "alert":
                print(f"hour {event.index}, {event.severity}: {event.message}")


def main() -> None:
    forest_on_a_changing_concept()
    regression_that_lacks_a_cycle()


if __name__ == "__main__":
    main()
