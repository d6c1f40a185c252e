"""Gives pytest the fixture `quantcheck`. pytest finds this module by its entry point."""

from __future__ import annotations

import os
import shlex
import warnings
from collections.abc import Callable, Generator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pytest

# Every run of pytest imports this module, so NumPy loads only when a test uses the fixture.
if TYPE_CHECKING:
    from quantcheck import Case, Contract, Report

CORPUS = "quantcheck-corpus"
# A search that avoids the accepted findings runs other cases, and may then find more.
MOST_ROUNDS_OF_ACCEPTING = 5
KNOWN = pytest.StashKey[list[str]]()


class SearchWarning(UserWarning):
    """A search has passed, but that is worth less than it seems, or a known bug is fixed."""


def pytest_addoption(parser: pytest.Parser) -> None:
    add = parser.getgroup("quantcheck").addoption
    add("--quantcheck-cases", type=int, metavar="N", help="run N cases in each search")
    add("--quantcheck-time", type=float, metavar="SECONDS", help="run each search for this long")
    add("--quantcheck-seed", type=int, metavar="SEED", help="give each search this seed")
    add("--quantcheck-accept", metavar="REASON", help="mark each finding as known, for this reason")
    add("--quantcheck-prune", action="store_true", help="unmark the known findings that are fixed")


class Checker:
    def __init__(self, request: pytest.FixtureRequest) -> None:
        self._test: pytest.Item = request.node
        self._checks = 0

    @property
    def corpus(self) -> Path:
        """The tests of one file share this folder, so that they share each bug's one file."""
        return self._test.path.with_name(CORPUS) / self._test.path.stem

    def check(
        self,
        function: Callable[[Case], Any],
        where: str = "true",
        contract: Contract | None = None,
        *,
        cases: int | None = None,
        time: float | None = None,
        seed: int = 1,
        timeout: float | None = None,
        isolate: bool = True,
    ) -> Report:
        """Replays the corpus, and then searches. The test fails on any finding that is new."""
        __tracebackhide__ = True
        from quantcheck._search import Search, function_under_test

        option = self._test.config.getoption
        if option("quantcheck_cases") is not None or option("quantcheck_time") is not None:
            cases, time = option("quantcheck_cases"), option("quantcheck_time")
        search = Search(
            tested=function_under_test(function, self._next_name(), where, contract),
            cases=cases,
            time=time,
            seed=seed if option("quantcheck_seed") is None else option("quantcheck_seed"),
            timeout=timeout,
            jobs=1 if hasattr(self._test.config, "workerinput") else None,
        )
        search.tested.is_isolated = isolate
        known = ["known", f"--corpus={self.corpus}", *search.waiting_options()]
        if option("quantcheck_prune") and self.corpus.exists():
            print(search.tested.run([*known, "--prune"]).text)
        replay = shlex.join(["pytest", f"{os.path.relpath(self._test.path)}::{self._name()}"])
        report = search.run(self.corpus, True, replay)
        reason = option("quantcheck_accept")
        for _ in range(MOST_ROUNDS_OF_ACCEPTING if reason else 0):
            if report.passed:
                break
            for finding in report.findings:
                print(search.tested.run([*known, str(finding.file), f"--reason={reason}"]).text)
            report = search.run(self.corpus, True, replay)
        if report.findings:
            pytest.fail(summary_of(report), pytrace=False)
        self._test.stash.setdefault(KNOWN, []).extend(report.known)
        for warning in report.warnings:
            text = warning.replace("quantcheck known --prune", "pytest --quantcheck-prune")
            warnings.warn(text, SearchWarning, stacklevel=2)
        return report

    def _name(self) -> str:
        return self._test.nodeid.partition("::")[2]

    def _next_name(self) -> str:
        self._checks += 1
        name = self._name().replace("::", ".")
        return name if self._checks == 1 else f"{name}/check-{self._checks}"


def summary_of(report: Report) -> str:
    """pytest's short summary shows only the first line."""
    return "; ".join(finding.title for finding in report.findings) + "\n\n" + report.text


@pytest.fixture
def quantcheck(request: pytest.FixtureRequest) -> Checker:
    """quantcheck.check(function, where) runs quantcheck's full search on a function of a case."""
    return Checker(request)


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport(item: pytest.Item) -> Generator[None, Any, None]:
    """Marks the xfail only once the test has ended, so that it cannot hide a later failure."""
    report = (yield).get_result()
    if report.when == "call" and report.passed and (known := item.stash.get(KNOWN, [])):
        report.outcome = "skipped"
        report.wasxfail = "known to quantcheck: " + "; ".join(known)
