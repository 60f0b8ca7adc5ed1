"""Do the tests notice a wrong statistic? python benchmarks/mutants.py [how many] [seed]

In a copy of the project, one operator or constant at a time is changed, in a seeded order. A change
counts if the results below still compute and differ. The comparison with the stored simulations is
left out of the tests, since it notices any change without knowing what is right.
"""

import ast
import os
import random
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).parents[1]
STATISTICS = ["adapt/*.py", "pai/result.py", "pai/measures/*.py", "stats/*.py"]
STATISTICS += ["pai/models/adjustment.py"]
NOT_STATISTICS = ["cohort.py"]
SWAPS = {ast.Add: ast.Sub, ast.Sub: ast.Add, ast.Mult: ast.Div, ast.Div: ast.Mult}
SWAPS |= {ast.Lt: ast.Gt, ast.Gt: ast.Lt}
TESTS = "-x -q --ignore tests/pai/test_study.py tests/stats helpers"
# Each topic's own tests go first, since the run ends at the first failure.
TOPICS = {"adapt": ["tests/adapt", "tests/pai"], "other": ["tests/pai", "tests/adapt"]}
REPORTS = ["tests/reports/test_adapt_report.py", "tests/reports/test_pai_report.py"]
RESULTS = """
import numpy as np, pai_adapt as p
rng = np.random.default_rng(0)
risks = dict(zip("ab", rng.beta(2, 5, (2, 400))))
y, time = 1 * (rng.random(400) < risks["a"]), rng.exponential(5, 400)
tables = []
for design in [{}, {"prevalence": 0.1}, {"time": time, "horizon": 4}]:
    for f in [p.adapt_curve, p.adapt_difference]:
        tables.append(f(risks, y, [0.1, 0.3, 0.6], band=True, harm=0.01, **design))
    tables += [f(risks, y, **design) for f in [p.risk_metrics, p.calibration_table]]
    tables += [p.marker_risks(risks["a"], y, **design), p.risk_distribution(risks, y, **design)]
tables += [p.best_ranges(p.adapt_curve(risks, y)), p.rating_table([1, 9], [8, 2], 0.3)]
simulated = p.simulate_trial((100, 140), individual_sd=7, n_predictors=8)
simulated.table["clinic"] = np.arange(240) % 20
for design in [{}, {"cluster": "clinic"}]:
    r = p.evaluate_pai(simulated.with_outcome("hama_post", **design), "advanced", 5, 2, n_jobs=1)
    tables += [r.summary, r.patients, p.driver_table(r), p.benefit_calibration(r)]
    tables += [p.benefit_curve(r, [1]), r.arms.assign(x=p.smallest_detectable_gain(r))]
table = simulated.table.assign(time=time[:240], event=y[:240], early=lambda t: t["hama_pre"])
table["late"] = table["hama_post"].mask(table["early"] > rng.normal(30, 6, 240))
for outcome, design in [
    ("late", {}),
    ("late", {"earlier": "early"}),
    ("event", {"cluster": "clinic"}),
    ("event", {"time": "time", "horizon": 4, "better": "later"}),
    ("hama_post", {"randomised": False}),
]:
    roles = {"treatment": "arm", "predictors": "age,asi,bdi,female", "better": "lower"} | design
    trial = p.Trial.from_frame(table, outcome=outcome, **roles)
    r = p.evaluate_pai(trial, "advanced", 5, 1, n_jobs=1)
    tables += [r.effects, r.effect_sizes, r.modifiers, r.measures]
for table in tables:
    print(table.round(4).to_csv())
"""


def sites(tree: ast.AST) -> list[ast.AST]:
    return [
        node
        for node in ast.walk(tree)
        if (isinstance(node, ast.BinOp) and type(node.op) in SWAPS)
        or (isinstance(node, ast.Compare) and type(node.ops[0]) in SWAPS)
        or (isinstance(node, ast.Constant) and type(node.value) in (int, float))
    ]


def mutate(source: str, position: int) -> tuple[str, str]:
    """The changed source, and the change in words."""
    tree = ast.parse(source)
    node = sites(tree)[position]
    before = ast.unparse(node)
    if isinstance(node, ast.BinOp):
        node.op = SWAPS[type(node.op)]()
    elif isinstance(node, ast.Compare):
        node.ops[0] = SWAPS[type(node.ops[0])]()
    else:
        node.value = node.value + 1 if isinstance(node.value, int) else 2 * node.value
    return ast.unparse(tree), f"line {node.lineno}: {before} → {ast.unparse(node)}"


def run(copy: Path, *arguments: str) -> subprocess.CompletedProcess:
    settings = {"PYTHONPATH": str(copy / "helpers"), "PYTHONDONTWRITEBYTECODE": "1"}
    line = [sys.executable, *arguments]
    return subprocess.run(line, cwd=copy, env=os.environ | settings, capture_output=True)


def tests_fail(copy: Path, topic: str) -> bool:
    order = TOPICS.get(topic, TOPICS["other"])
    return run(copy, "-m", "pytest", *TESTS.split(), *order, *REPORTS).returncode != 0


def main(copy: Path, wanted: int = 30, seed: int = 0) -> None:
    package = copy / "helpers" / "pai_adapt"
    paths = sorted(
        p for each in STATISTICS for p in package.glob(each) if p.name not in NOT_STATISTICS
    )
    sources = {path: path.read_text(encoding="utf-8") for path in paths}
    candidates = [(p, k) for p, text in sources.items() for k in range(len(sites(ast.parse(text))))]
    random.Random(seed).shuffle(candidates)
    right, caught = run(copy, "-c", RESULTS).stdout, []
    if not right or tests_fail(copy, "adapt"):
        sys.exit("The results or the tests fail without any change.")
    for path, position in candidates:
        changed, change = mutate(sources[path], position)
        path.write_text(changed, encoding="utf-8")
        results = run(copy, "-c", RESULTS)
        if results.returncode == 0 and results.stdout != right:
            caught.append(tests_fail(copy, path.parent.name))
            print("caught" if caught[-1] else "MISSED", path.name, change, flush=True)
        path.write_text(sources[path], encoding="utf-8")
        if len(caught) == wanted:
            break
    print(f"The tests caught {sum(caught)} of {len(caught)}.")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        copy = Path(folder, "project")
        shutil.copytree(ROOT, copy, ignore=shutil.ignore_patterns(".*", "_build", "__pycache__"))
        main(copy, *map(int, sys.argv[1:]))
