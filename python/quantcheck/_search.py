"""Runs the full search on a Python function.

By default the function runs in forks of this process, where a crash is only a finding. But a fork
lacks the original's threads, connections and GPU context, and a correct function that needs them
raises an exception or waits for ever. Such a case is therefore called plainly, in a fork and in
this process. If it passes only here, it is no finding. The search then starts over and makes every
call here, unless it has other findings, which a search without guard pages might not see again.
"""

import dataclasses
import os
import re
import tempfile
import threading
import zlib
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from quantcheck import _command
from quantcheck._arguments import (
    PathLike,
    as_contract,
    as_duration,
    as_integer,
    as_path,
    as_text,
    wrong_type,
)
from quantcheck._case import Case
from quantcheck._forks import outcome_in_a_fork
from quantcheck._function import FunctionUnderTest
from quantcheck._generator import LAST_SEED
from quantcheck._plugin import Contract

DEFAULT_TIMEOUT = 30.0
LONGEST_NAME = 120
NOT_ISOLATED = (
    "the function does not work in a fork, so it ran in this process, without guard pages; "
    "isolate=False does that from the start"
)


@dataclass(frozen=True)
class Finding:
    title: str
    kind: str
    cause: str | None
    condition: str | None
    file: Path | None  # This is None if no corpus was given.
    case: Case | None  # A failure of a whole model has no case.


@dataclass(frozen=True)
class Report:
    cases: int
    findings: list[Finding]
    known: list[str]  # These are the titles of the known findings that still fail.
    warnings: list[str]
    text: str

    @property
    def passed(self) -> bool:
        return not self.findings

    def __str__(self) -> str:
        return self.text


def entries_in(report: dict[str, Any]) -> list[dict[str, Any]]:
    return [entry for kernel in report["kernels"] for entry in kernel["findings"]]


def findings_in(
    report: dict[str, Any], are_saved: bool, contract: Contract | None = None
) -> list[Finding]:
    return [
        Finding(
            title=entry["title"],
            kind=entry["kind"],
            cause=entry["cause"],
            condition=entry["condition"] or None,
            file=Path(entry["file"]) if are_saved else None,
            case=Case.load(entry["file"], contract) if entry["file"].endswith(".json") else None,
        )
        for entry in entries_in(report)
    ]


def in_python_terms(text: str) -> str:
    return re.sub(r"--(cases|time|timeout|jobs|where)\b", r"`\1`", text)


def text_for_python(text: str, report: dict[str, Any], are_saved: bool, replay: str | None) -> str:
    """Takes out the files that were only temporary, and puts `replay` in place of each command."""
    for entry in entries_in(report):
        text = text.replace(entry["replay"], replay or entry["replay"])
        text = text if are_saved else text.replace(entry["file"], "(not saved)")
    return text.replace(os.path.join(os.getcwd(), ""), "")


def kernel_name(name: str) -> str:
    """The program matches names as patterns, so this keeps only plain characters.

    Two tests must not get one name, because they would then share their known findings.
    """
    whole = re.sub(r"\[(.*)\]", r"/\1", name)
    plain = re.sub(r"[^\w./=-]+", "_", whole)[:LONGEST_NAME]
    return plain if plain and plain == whole else f"{plain}-{zlib.crc32(name.encode()):08x}"


def function_under_test(
    function: Callable[[Case], Any], name: str, where: str, contract: Contract | None
) -> FunctionUnderTest:
    """The condition becomes the kernel's domain, so that shrinking stays inside it too."""
    if not callable(function):
        raise wrong_type("function", function, "a function")
    as_contract(contract := Contract() if contract is None else contract)
    try:
        as_contract(Contract(domain=as_text("where", where) or " "))
    except ValueError as error:
        raise ValueError(str(error).replace("contract: domain:", "where:")) from None
    domain = f"({contract.domain}) and ({where})" if contract.domain else where
    contract = dataclasses.replace(contract, domain=domain)
    return FunctionUnderTest(function, kernel_name(as_text("name", name)), contract)


def fails_only_in_forks(tested: FunctionUnderTest, entry: dict[str, Any], timeout: float) -> bool:
    if not entry["reproducible"] or entry["kind"] not in ("timeout", "error"):
        return False
    contents = Path(entry["file"]).read_bytes()
    outcome = outcome_in_a_fork(lambda: tested.call_here(contents), timeout)
    # If the call returns, the failure needs what only a worker adds, such as a misaligned buffer or
    # an earlier call. If it spins, it is not safe to start here.
    if outcome in ("returns", "spins"):
        return False
    results: list[Any] = []

    def attempt() -> None:
        try:
            results.append(tested.call_here(contents))
        except KeyboardInterrupt:
            raise
        except BaseException:
            pass  # The function fails here too, so the finding stands.

    if outcome == "waits" or entry["kind"] == "timeout":
        thread = threading.Thread(target=attempt, daemon=True)
        thread.start()
        thread.join(timeout)
    else:
        attempt()
    return bool(results)


@dataclass(kw_only=True)
class Search:
    tested: FunctionUnderTest
    cases: int | None
    time: float | None
    seed: int
    timeout: float | None
    jobs: int | None

    def waiting_options(self) -> list[str]:
        timeout = None if self.timeout is None else as_duration("timeout", self.timeout)
        return _command.options_of(timeout=timeout)

    def check(self, corpus: Path) -> _command.Output:
        jobs = None if self.jobs is None else as_integer("jobs", self.jobs, 1, 1024)
        options = _command.options_of(
            corpus=corpus,
            cases=None if self.cases is None else as_integer("cases", self.cases, 1),
            time=None if self.time is None else as_duration("time", self.time),
            seed=as_integer("seed", self.seed, 0, LAST_SEED),
            jobs=jobs if self.tested.is_isolated else 1,
        )
        return self.tested.run(["check", *options, *self.waiting_options()])

    def run(self, corpus: Path, are_saved: bool, replay: str) -> Report:
        """`replay` takes the place of each finding's command, which needs this process."""
        corpus = corpus.absolute()
        earlier = set(corpus.rglob("*.json"))
        text, report = self.check(corpus)
        warnings = []
        timeout = self.timeout or DEFAULT_TIMEOUT
        entries = entries_in(report) if self.tested.is_isolated else []
        false = [entry for entry in entries if fails_only_in_forks(self.tested, entry, timeout)]
        for file in {Path(entry["file"]) for entry in false} - earlier:
            file.unlink(missing_ok=True)
        if false and false == entries:
            self.tested.is_isolated = False
            warnings.append(NOT_ISOLATED)
            text, report = self.check(corpus)
        elif false:
            report["kernels"][0]["findings"] = [entry for entry in entries if entry not in false]
            text += "".join(f"Dropped, since only a fork shows it: {e['title']}\n" for e in false)
        (kernel,) = report["kernels"]
        return Report(
            cases=kernel["cases"],
            findings=findings_in(report, are_saved, self.tested.contract),
            known=[known["title"] for known in kernel["known"] if not known["mended"]],
            warnings=warnings + [in_python_terms(warning) for warning in kernel["warnings"]],
            text=text_for_python(text, report, are_saved, replay),
        )


def search(
    function: Callable[[Case], Any],
    where: str = "true",
    contract: Contract | None = None,
    *,
    cases: int | None = None,
    time: float | None = None,
    seed: int = 1,
    timeout: float | None = None,
    jobs: int | None = None,
    isolate: bool = True,
    corpus: PathLike | None = None,
    name: str = "function",
) -> Report:
    """Searches for cases on which the function is wrong, and shrinks and diagnoses each bug."""
    tested = function_under_test(function, name, where, contract)
    tested.is_isolated = isolate
    plan = Search(tested=tested, cases=cases, time=time, seed=seed, timeout=timeout, jobs=jobs)
    if corpus is not None:
        return plan.run(as_path("corpus", corpus), True, "call the function on Case.load(FILE)")
    with tempfile.TemporaryDirectory(prefix="quantcheck-") as folder:
        return plan.run(Path(folder), False, "call the function on the finding's case")
