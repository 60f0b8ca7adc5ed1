"""Error rates beside the gain's, in simulated trials: python benchmarks/heterogeneity.py [word]"""

import sys
from dataclasses import replace

import numpy as np
from pai_adapt import evaluate_pai, fit_rule, simulate_trial
from pai_adapt.pai.measures.benefit import patients_to_confirm
from pai_adapt.pai.measures.effects import Adjusted, average_effects
from pai_adapt.pai.measures.modifiers import find_modifiers
from pai_adapt.pai.study import DESIGNS, Scenario
from pai_adapt.parallel import run_tasks

EFFECT = 3.2
BASE = Scenario(400, trials=400, average_effect=EFFECT, n_predictors=12, missing=0.04)
CELLS = {
    "1:1": BASE,
    "three arms": replace(BASE, allocation="1:1:1"),
    **{
        name: replace(BASE, design=name) for name in DESIGNS if name not in ("parallel", "external")
    },
}
CELLS["ratio by site"] = replace(CELLS["ratio by site"], trials=1200)


def constant_effect(scenario: Scenario, number: int) -> tuple[bool, bool, bool]:
    """Whether the global test errs, whether any predictor's does, and if the interval holds."""
    simulated, truth = scenario.simulate(number), -EFFECT
    if scenario.design == "binary":  # The same difference in risk for everyone.
        table, truth = simulated.table, -0.1
        risk = (simulated.table["hama_pre"] / 60 - 0.1).clip(0.11, 0.9) + truth * (
            table["arm"] == "B"
        )
        table["hama_post"] = 1 * (np.random.default_rng(number).random(len(table)) < risk)
    trial = simulated.with_outcome("hama_post", **DESIGNS[scenario.design])
    adjusted = Adjusted.of(trial, number, most_repeats=1)
    p, modifiers = find_modifiers(adjusted, number)
    low, high = average_effects(adjusted).iloc[-1][["low", "high"]]
    return p < 0.05, modifiers["p_adjusted"].min() < 0.05, low <= truth <= high


def confirmed(number: int) -> bool | None:
    """Whether a second trial of the stated size says "helps", after a first that did."""
    design = {"individual_sd": 5, "n_predictors": 12}
    first = simulate_trial((307, 307), seed=[number, 0], **design).trial
    result = evaluate_pai(first, repeats=2, n_jobs=1)
    if result.verdict != "helps":
        return None
    half = -(-patients_to_confirm(result) // 2)
    second = simulate_trial((half, half), seed=[number, 1], **design).trial
    return fit_rule(first).validate(second, accept="*").verdict == "helps"


if __name__ == "__main__":
    print("| Design | Global test | Any predictor | Coverage |\n|---|---|---|---|")
    word = " ".join(sys.argv[1:])
    for name, scenario in ((name, each) for name, each in CELLS.items() if word in name):
        tasks = [(scenario, number) for number in range(scenario.trials)]
        rates = np.mean([*run_tasks(constant_effect, tasks, len(tasks), -1, "trial")], axis=0)
        print(f"| {name} |", " | ".join(f"{100 * rate:.1f}" for rate in rates), "|", flush=True)
    if word:
        sys.exit()
    seconds = [
        x
        for x in run_tasks(confirmed, [(k,) for k in range(200)], 200, -1, "trial")
        if x is not None
    ]
    print(f"\nSecond trials that confirmed the gain: {np.mean(seconds):.1%} of {len(seconds)}")
