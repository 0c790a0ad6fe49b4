import json

import numpy as np
import pytest
from scipy import special, stats

from openmonitor import Monitor
from tests.inference.made import PAPER, autoregressive, gaussian, regression, watching


def integrated_evidence(lags, targets, level):
    """Equation 2 as a sum over a grid of the coefficients, log σ and, if it is unknown, the level."""
    rows, order = lags.shape
    lags = lags - lags.mean(axis=0) * level
    design = np.column_stack([lags, *[np.ones(rows)] * level])
    steps = np.linspace(-1.4, 1.4, 41)
    axes = [*[steps] * order, *[targets.mean() + steps] * level]
    points = np.stack(np.meshgrid(*axes), axis=-1).reshape(-1, len(axes)) if axes else np.zeros((1, 0))
    squares, logs = np.sum((targets - points @ design.T) ** 2, axis=1), []
    for sigma in np.exp(np.linspace(-0.8, 0.8, 25)):
        log = -rows * np.log(sigma) - squares / (2 * sigma**2)
        if order:
            prior = stats.multivariate_normal(cov=rows * sigma**2 * np.linalg.inv(lags.T @ lags))
            log += prior.logpdf(points[:, :order]) + order * np.log(steps[1] - steps[0])
        logs.append(special.logsumexp(log))
    return special.logsumexp(logs)


@pytest.mark.parametrize("paper", [False, True])
def test_the_evidence_agrees_with_numerical_integration(paper):
    values = gaussian((0.35, -0.25), 71, seed=2) + 5 * (not paper)
    design, targets = regression(np.r_[np.zeros(8 * paper), values], 2)
    logs = [integrated_evidence(design[:, 1 : order + 1], targets, not paper) for order in range(3)]
    shares = watching(values, **PAPER if paper else {}).plausibility(order=2)
    assert list(shares) == ["AR(0)", "AR(1)", "AR(2)"]
    assert np.log(list(shares.values())) == pytest.approx(special.log_softmax(logs), abs=1e-4)


def test_it_covers_the_set_as_that_grows():
    values = gaussian((0.866, -0.3), 3000)
    assert list(watching(values[:30]).plausibility()) == ["AR(0)", "AR(1)"]
    assert watching(values).plausibility()["AR(2)"] > 0.9


@pytest.mark.parametrize("settings", [PAPER, {"extend": False}])
def test_higher_orders_say_what_a_fixed_set_lacks(settings):
    monitor = watching(gaussian((0.866, -0.9), 1500), **settings)
    assert monitor.epsilon >= 0.9
    assert monitor.plausibility()["AR(1)"] > 0.999
    assert monitor.plausibility(order=8)["AR(2)"] > 0.9


def test_units_and_offset_do_not_matter():
    values = gaussian((0.1,), 400)
    assert watching(1e9 + 1e3 * values).plausibility() == pytest.approx(watching(values).plausibility())


def test_prior_odds_multiply_the_posterior_odds():
    monitor = watching(gaussian((0.1,), 400))
    even, tilted = monitor.plausibility(), monitor.plausibility({"AR(1)": 7})
    assert tilted["AR(1)"] / tilted["AR(0)"] == pytest.approx(7 * even["AR(1)"] / even["AR(0)"])
    assert monitor.plausibility({"AR(0)": 0}) == {"AR(0)": 0, "AR(1)": 1}


@pytest.mark.parametrize("values", [[], [1, 2, 3], [4] * 300])
def test_with_nothing_to_go_on_it_is_the_prior(values):
    assert watching(values).plausibility({"AR(0)": 3}) == pytest.approx({"AR(0)": 0.75, "AR(1)": 0.25})


def test_a_noiseless_wave_needs_two_lags_and_no_more():
    shares = watching(np.sin(np.arange(60.0))).plausibility(order=8)
    assert max(shares, key=shares.get) == "AR(2)"


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"prior": {"AR(2)": 1}}, "not one of the models"),
        ({"prior": {"AR(1)": -1}}, "0 or more"),
        ({"prior": {"AR(0)": 0, "AR(1)": 0}}, "all be 0"),
        ({"order": 9}, "from 0 to 8"),
    ],
)
def test_a_wrong_call_is_refused(keywords, message):
    with pytest.raises(ValueError, match=message):
        Monitor().plausibility(**keywords)


def test_it_is_a_dict_that_prints_best_first():
    shares = watching(gaussian((0.8,), 400)).plausibility()
    assert json.loads(json.dumps(shares)) == shares
    assert repr(shares).splitlines()[2].split() == ["AR(1)", "1.000", "█" * 20]


@pytest.mark.parametrize("settings", [PAPER, {}])
def test_the_gap_and_its_error_cover_the_true_gap_between_two_wrong_classes(settings):
    rng, truth = np.random.default_rng(1), -np.log(1 - 0.6**2) / 2  # the first autocorrelation is 0.6
    streams = (autoregressive([0.3, 0.5], rng.standard_normal(3000)) for _ in range(300))
    gaps = np.array([watching(values, **settings).divergence_gap("AR(0)", "AR(1)") for values in streams])
    assert np.mean(abs(gaps[:, 0] - truth) < 1.7 * gaps[:, 1]) == pytest.approx(0.9, abs=0.05)


def test_the_gap_changes_sign_with_its_classes_and_is_nothing_past_the_true_order():
    monitor = watching(gaussian((0.866, -0.3), 5000))
    gap = monitor.divergence_gap("AR(1)", "AR(2)")
    assert gap.estimate == pytest.approx(-np.log(1 - 0.3**2) / 2, abs=3 * gap.standard_error)
    assert monitor.divergence_gap("AR(2)", "AR(1)") == pytest.approx((-gap.estimate, gap.standard_error))
    estimate, error = monitor.divergence_gap("AR(2)", "AR(8)")
    assert abs(estimate) < 2 * error < gap.standard_error
    assert np.isnan(Monitor().divergence_gap("AR(0)", "AR(1)")).all()
