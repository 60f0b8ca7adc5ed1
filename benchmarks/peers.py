"""The strongest other learners of treatment rules: grf, run through Rscript, and stochtree's BCF.

Both keep their defaults and are told the allocation ratio. Categories become indicators. grf takes
missing values as they are; BCF gets the mean, and an indicator of the gap.
"""

import subprocess
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

R = """
library(grf)
X <- as.matrix(read.csv("X.csv")); new <- as.matrix(read.csv("new.csv")); d <- read.csv("d.csv")
seconds <- system.time(forest <- {fit}, W.hat = 0.5, num.threads = {threads}, seed = 1))[3]
p <- if (inherits(forest, "causal_forest")) test_calibration(forest)[2, 4] else NA
fit <- predict(forest, new, num.threads = {threads}, estimate.variance = {variances})
write(c(seconds, p, fit$predictions, fit$variance.estimates), "out.txt", 1)
"""


def coded(X: pd.DataFrame, new: pd.DataFrame) -> tuple[pd.DataFrame, pd.DataFrame]:
    both = pd.get_dummies(pd.concat([X, new]), dtype=float)
    return both[: len(X)], both[len(X) :]


def grf(
    X: pd.DataFrame,
    new: pd.DataFrame,
    threads: int = 1,
    horizon: float | None = None,
    variances: bool = False,
    **d: np.ndarray,
) -> tuple[np.ndarray, float, float]:
    """The effect of arm 1 in `new`, the seconds of the fit, and the p of `test_calibration`.

    `d` holds `y` and `arm`, and `event` too if there is a horizon. With `variances`, those of
    the effects follow them.
    """
    fit = "causal_forest(X, d$y, d$arm"
    if horizon:
        fit = f"causal_survival_forest(X, d$y, d$arm, d$event, horizon = {horizon}"
    with tempfile.TemporaryDirectory() as folder:
        for name, table in zip(["X", "new", "d"], [*coded(X, new), pd.DataFrame(d)], strict=True):
            table.to_csv(Path(folder, f"{name}.csv"), index=False)
        Path(folder, "fit.R").write_text(
            R.format(fit=fit, threads=threads, variances=str(variances).upper())
        )
        subprocess.run(["Rscript", "fit.R"], cwd=folder, check=True, capture_output=True)
        seconds, p, *effects = np.genfromtxt(Path(folder, "out.txt"))
    return np.array(effects), seconds, p


def bcf(X: pd.DataFrame, new: pd.DataFrame, y: np.ndarray, arm: np.ndarray) -> np.ndarray:
    """The posterior mean effect of arm 1 in `new`."""
    from sklearn.impute import SimpleImputer
    from stochtree import BCFModel

    imputer, (X, new), model = SimpleImputer(add_indicator=True), coded(X, new), BCFModel()
    X, new, half = imputer.fit_transform(X), imputer.transform(new), np.full(len(new), 0.5)
    settings = {"random_seed": 1, "num_threads": 1}
    model.sample(X, 1.0 * arm, y, np.full(len(X), 0.5), general_params=settings)
    return model.predict(new, 2 * half, half, type="mean", terms="cate").ravel()
