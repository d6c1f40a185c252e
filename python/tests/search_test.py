import ctypes
import fcntl
import os
import signal
import socket
import subprocess
import sys
import time
import tty
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor

import numpy as np
import pytest
from my_conv import my_conv

import quantcheck as qc

FC = "op == fully_connected and rows > 0"


def right(case):
    return case.expected().output


def has_tail(case):
    return case.weights.shape[1] % 4 == 3


@pytest.mark.parametrize("isolate", [True, False])
def test_a_correct_function_passes(isolate):
    report = qc.search(my_conv, "op == conv", cases=100, isolate=isolate)
    assert (report.passed, report.cases, report.warnings) == (True, 100, [])


@pytest.mark.parametrize("isolate", [True, False])
def test_a_function_may_write_in_place_and_refuse(isolate):
    def in_place(case):
        if has_tail(case):
            raise qc.Unsupported("no tails")
        case.output.data[...] = right(case)

    report = qc.search(in_place, FC, qc.Contract(row_strides=True), cases=100, isolate=isolate)
    assert report.passed and "refused" in report.text


@pytest.mark.parametrize("isolate", [True, False])
def test_an_exception_is_a_finding_with_its_traceback(isolate):
    def raises(case):
        return 1 / 0 if has_tail(case) else right(case)

    report = qc.search(raises, FC, cases=50, isolate=isolate)
    assert [(f.kind, f.case.weights.shape[1]) for f in report.findings] == [("error", 3)]
    assert "ZeroDivisionError" in report.text and "in raises" in report.text
    assert ".json" not in report.text  # Without a corpus, the file is gone.


def crashes(case):
    ctypes.string_at(8)


def reads_past_the_input(case):
    ctypes.string_at(case.input.data.ctypes.data, case.input.data.nbytes + 1)


def spins(case):
    while True:
        pass


@pytest.mark.parametrize(
    ("fault", "kind"),
    [
        (crashes, "crash"),
        (lambda _: os._exit(0), "crash"),
        (reads_past_the_input, "out_of_bounds"),
        (spins, "timeout"),
        (lambda _: time.sleep(600), "timeout"),
    ],
)
def test_the_test_process_survives(fault, kind):
    def faulty(case):
        if case.bias:
            fault(case)
        return right(case)

    report = qc.search(faulty, FC + " and depth < 3 and rows < 3", cases=10, timeout=0.5, time=3)
    assert {finding.kind for finding in report.findings} == {kind}
    assert spins.__code__ not in [frame.f_code for frame in sys._current_frames().values()]


def test_a_function_that_cannot_run_in_a_fork_is_not_accused(tmp_path):
    original = os.getpid()

    def like_cuda(case):
        if os.getpid() != original:
            raise RuntimeError("cannot be used in a forked process")
        return right(case)

    report = qc.search(like_cuda, FC, cases=20, corpus=tmp_path)
    assert report.passed and "does not work in a fork" in report.warnings[0]
    assert not list(tmp_path.rglob("*.json"))


def test_a_failure_that_only_a_fork_has_hides_no_overrun(tmp_path):
    original = os.getpid()

    def has_both(case):
        if case.bias and os.getpid() != original:
            raise RuntimeError("cannot be used in a forked process")
        reads_past_the_input(case)
        return right(case)

    report = qc.search(has_both, FC, cases=20, corpus=tmp_path)
    assert [finding.file for finding in report.findings] == list(tmp_path.rglob("*.json"))
    assert report.findings[0].kind == "out_of_bounds" and "Dropped" in report.text


def test_an_exception_at_a_misaligned_buffer_is_not_blamed_on_the_fork():
    def needs_alignment(case):
        assert case.input.data.ctypes.data % 8 == 0
        return right(case)

    report = qc.search(needs_alignment, FC, cases=10)
    assert {finding.kind for finding in report.findings} == {"error"}
    assert qc.search(needs_alignment, FC, qc.Contract(alignment=8), cases=10).passed


def test_a_change_of_the_input_is_a_finding_without_a_fork_too():
    def overwrites(case):
        ctypes.memset(case.input.data.ctypes.data, 7, 1)
        return right(case)

    report = qc.search(overwrites, FC, cases=10, isolate=False)
    assert "has changed its input" in report.findings[0].title


def test_a_search_ends_when_its_process_is_killed(tmp_path):
    code = """if True:
        import fcntl, os, quantcheck as qc
        fcntl.flock(os.open("lock", os.O_CREAT), fcntl.LOCK_EX)
        def announces(case):
            with open("calls", "r+b", buffering=0) as calls:
                calls.write(b"x")
            return case.expected().output
        qc.search(announces, "op == fully_connected", time=3600)"""
    os.mkfifo(tmp_path / "calls")
    with subprocess.Popen([sys.executable, "-c", code], cwd=tmp_path) as process:
        with open(tmp_path / "calls", "rb") as calls:
            assert calls.read(1) == b"x"
        process.kill()
    assert process.returncode == -signal.SIGKILL
    with open(tmp_path / "lock") as lock:
        # Every fork holds the lock, so this returns once all have ended.
        fcntl.flock(lock, fcntl.LOCK_EX)


@pytest.mark.parametrize("work_in_a_fork", [0, 0.2])
def test_a_function_that_needs_the_originals_threads_is_not_accused(work_in_a_fork):
    original = os.getpid()

    def uses_the_pool(case):
        until = time.thread_time() + (0 if os.getpid() == original else work_in_a_fork)
        while time.thread_time() < until:
            pass
        return pool.submit(right, case).result()

    with ThreadPoolExecutor(1) as pool:
        pool.submit(print).result()
        report = qc.search(uses_the_pool, FC, cases=20, timeout=2)
    assert report.passed and report.cases == 20


def serial_line():
    ours, theirs = os.openpty()
    tty.setraw(theirs)
    return ours, theirs


@pytest.mark.parametrize(
    "connect", [os.pipe, lambda: [end.detach() for end in socket.socketpair()], serial_line]
)
def test_a_function_that_uses_the_originals_connection_is_not_accused(connect):
    receiving, sending = connect()

    def through_a_device(case):
        output = right(case)
        sink.write(output.tobytes())
        return np.frombuffer(source.read(output.nbytes), output.dtype).reshape(output.shape)

    with open(receiving, "rb") as source, open(sending, "wb", buffering=0) as sink:
        where = FC + " and rows < 9 and output_channels < 99"
        report = qc.search(through_a_device, where, cases=100, jobs=2)
    assert report.passed and "does not work in a fork" in report.warnings[0]


def test_the_forks_leave_a_process_pool_usable():
    with ProcessPoolExecutor(1) as pool:
        report = qc.search(lambda case: pool.submit(np.copy, right(case)).result(), FC, cases=20)
    assert report.passed and report.cases == 20


def test_a_search_that_runs_nothing_is_an_error():
    def refuses(case):
        raise qc.Unsupported("never")

    with pytest.raises(qc.RunError, match="never"):
        qc.search(refuses, FC, cases=10)


def test_a_search_leaves_no_descriptor_and_no_process():
    before = os.listdir("/proc/self/fd")
    qc.search(right, FC, cases=5)
    assert os.listdir("/proc/self/fd") == before
    with pytest.raises(ChildProcessError):
        os.wait()
