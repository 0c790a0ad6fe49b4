"""The engine as River's own kinds of estimator."""

from openmonitor.adapters.river.drift import OpenBayesDrift
from openmonitor.adapters.river.features import OpenBayesFeatures
from openmonitor.adapters.river.forecaster import OpenBayesForecaster
from openmonitor.adapters.river.monitored import Monitored
from openmonitor.adapters.river.scorer import OpenBayesScorer

__all__ = ["Monitored", "OpenBayesDrift", "OpenBayesFeatures", "OpenBayesForecaster", "OpenBayesScorer"]
