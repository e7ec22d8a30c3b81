import os
import time

import pytest

from pal.base.workers import WorkerError, run_all, run_apart


def test_a_job_that_crashes_hangs_or_raises_costs_only_itself():
    jobs = ["1", "__import__('os').abort()", "2", "__import__('time').sleep(600)", "1 / 0", "print('noise') or 3"]

    results = [str(result) for result in run_all(eval, jobs, seconds=2)]

    assert results[:4] == ["1", "crashed its parser", "2", "took over 2 seconds"]
    assert "ZeroDivisionError" in results[4]
    assert results[5] == "3"


def test_a_worker_imports_nothing_from_the_project(tmp_path, monkeypatch):
    (tmp_path / "pickle.py").write_text("raise SystemExit")
    monkeypatch.chdir(tmp_path)

    assert run_apart(os.path.basename, "a/b", seconds=60) == "b"
    with pytest.raises(WorkerError):
        run_apart(time.sleep, "not a number", seconds=60)
