import os
import subprocess
import sys
import time

import pytest

from partonfit.support.subprocesses import helpers


def test_closures_run_in_other_processes_with_their_variables():
    word = "MARK"
    with helpers(2, MARK="set") as submit:
        jobs = [submit(lambda k: (k, os.environ[word], os.getpid()), k) for k in range(6)]
        numbers, marks, pids = zip(*(job.result() for job in jobs), strict=True)
    assert numbers == tuple(range(6)) and set(marks) == {"set"}
    assert os.getpid() not in pids and word not in os.environ


def test_faults_come_back_and_a_busy_helper_is_not_waited_for():
    with helpers(1) as submit, pytest.raises(ZeroDivisionError):
        submit(divmod, 1, 0).result()
    with helpers(1) as submit, pytest.raises(EOFError):
        submit(os._exit, 1).result()
    with helpers(1) as submit:
        jobs = [submit(time.sleep, 3600) for _ in range(3)]
    assert all(job.done() for job in jobs)


def test_helpers_end_silently_with_a_parent_that_is_killed():
    program = (
        "import os; from partonfit.support.subprocesses import helpers\n"
        "with helpers(2) as submit: submit(int).result(); os.kill(os.getpid(), 9)"
    )
    # This returns only once every helper has closed the pipes that it inherited.
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, timeout=120)
    assert (done.returncode, done.stderr) == (-9, b"")
