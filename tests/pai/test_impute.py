import numpy as np
import pytest
from pai_adapt.pai.models.impute import ChainedImputer
from pytest import approx
from sklearn.experimental import enable_iterative_imputer  # noqa: F401
from sklearn.impute import IterativeImputer


def simulate(kind, seed):
    rng = np.random.default_rng(seed)
    rows, width = (25, 30) if kind == "wide" else (200, 8)
    full = rng.normal(size=(rows, 3)) @ rng.normal(size=(3, width)) + rng.normal(size=(rows, width))
    if kind == "collinear":
        full[:, -1] = full[:, 0] - 2 * full[:, 1]
    return full, rng.random(full.shape) < 0.1


@pytest.mark.parametrize("kind", ["plain", "collinear", "wide"])
def test_error_and_spread_match_iterative_imputer(kind):
    errors, values = [[], []], [[], []]
    for seed in range(6):
        full, masked = simulate(kind, seed)
        imputers = (
            ChainedImputer(seed=seed),
            IterativeImputer(sample_posterior=True, random_state=seed),
        )
        for which, imputer in enumerate(imputers):
            filled = imputer.fit_transform(np.where(masked, np.nan, full))
            assert (filled[~masked] == full[~masked]).all()
            errors[which].extend(((filled - full) / full.std(axis=0))[masked])
            values[which].extend((filled / full.std(axis=0))[masked])
    assert np.std(errors[0]) == approx(np.std(errors[1]), rel=0.1)
    assert np.std(values[0]) == approx(np.std(values[1]), rel=0.1)


def test_a_new_row_depends_on_nothing_else_even_in_a_column_that_was_complete():
    full, masked = simulate("plain", 0)
    masked[:100, 0] = False
    gappy = np.where(masked, np.nan, full)
    imputer = ChainedImputer()
    imputer.fit_transform(gappy[:100])
    together = imputer.transform(gappy[100:])
    assert together == approx(np.vstack([imputer.transform(row[None]) for row in gappy[100:]]))
    assert np.ptp(together[masked[100:, 0], 0]) > 0
