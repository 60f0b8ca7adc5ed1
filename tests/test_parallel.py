import threading
import time

import pandas as pd
import psutil
import pytest
from distributed import Client, LocalCluster
from pai_adapt import InputError, evaluate_pai, on_cluster
from pai_adapt.pai.study import Scenario, run_study
from pai_adapt.parallel import run_tasks
from threadpoolctl import threadpool_info


def test_workers_use_one_blas_thread():
    for pools in run_tasks(threadpool_info, [()] * 2, 2, 2, "task"):
        assert {pool["num_threads"] for pool in pools} == {1}


def test_a_cluster_gives_the_same_results_even_if_a_worker_is_killed(table, as_trial):
    trial, scenarios = as_trial(table), [Scenario(80, trials=4, n_predictors=6)]
    options = {"threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    with LocalCluster(n_workers=2, **options) as cluster, Client(cluster, set_as_default=False):
        with on_cluster(cluster.scheduler_address):
            studied = run_study(scenarios)
        scheduler, killed_at = cluster.scheduler, []
        before = scheduler.n_tasks

        def kill_midway():
            deadline = time.monotonic() + 120
            while scheduler.n_tasks < before + 6 and time.monotonic() < deadline:
                time.sleep(0.005)
            psutil.Process(cluster.workers[0].pid).kill()
            killed_at.append(scheduler.n_tasks)

        killer = threading.Thread(target=kill_midway)
        killer.start()
        with on_cluster(cluster.scheduler_address):
            remote = evaluate_pai(trial, repeats=40)
        killer.join()
        assert before < killed_at[0] < scheduler.n_tasks
    local = evaluate_pai(trial, repeats=40, n_jobs=1)
    pd.testing.assert_frame_equal(remote.repetitions, local.repetitions, check_exact=True)
    pd.testing.assert_frame_equal(studied, run_study(scenarios, n_jobs=1), check_exact=True)


def test_a_bad_address_is_named():
    with pytest.raises(InputError, match="nonsense"), on_cluster("nonsense://127.0.0.1:1"):
        pass
