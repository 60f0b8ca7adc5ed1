"""The highest risk that a rule predicts with nothing to find: python benchmarks/rare_event.py"""

import generators
import numpy as np
from pai_adapt import Trial, fit_rule
from pai_adapt.parallel import run_tasks
from regret import ROLES


def highest_risk(number: int) -> float:
    """600 real patients' predictors, and a simulated risk of 5% for everyone."""
    s = generators.simulate("nothing to find", 600, number)
    y = 1 * (np.random.default_rng([number, 5]).random(600) < 0.05)
    rule = fit_rule(Trial.from_frame(s.X.assign(y=y, arm=s.arm), **ROLES))
    return rule.recommend(s.X, accept="*").filter(like="predicted").max(axis=None)


if __name__ == "__main__":
    risks = [*run_tasks(highest_risk, [(k,) for k in range(400)], 400, -1, "trial")]
    print("Median, 99th percentile and greatest:", np.quantile(risks, [0.5, 0.99, 1]).round(3))
