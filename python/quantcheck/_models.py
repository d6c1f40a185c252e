"""Checks a model on this interpreter's own ONNX Runtime or TFLite."""

import tempfile
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from quantcheck import _command
from quantcheck._arguments import PathLike, as_array, as_path, as_text
from quantcheck._search import Finding, findings_in, text_for_python


@dataclass(frozen=True)
class Node:
    name: str
    operator: str
    status: str  # This is "passed", "failed" or "unchecked".
    error_steps: float | None
    detail: str | None  # This says what is wrong, or why the node was not checked.
    kernel: str  # TFLite has three sets of kernels, and each one runs the model.


@dataclass(frozen=True)
class ModelReport:
    nodes: list[Node]
    findings: list[Finding]  # A model that fails to load has a finding and no wrong node.
    text: str

    @property
    def wrong(self) -> list[Node]:
        return [node for node in self.nodes if node.status == "failed"]

    @property
    def unchecked(self) -> list[Node]:
        return [node for node in self.nodes if node.status == "unchecked"]

    @property
    def passed(self) -> bool:
        """Unchecked nodes do not count against this."""
        return not self.findings and not self.wrong

    def __str__(self) -> str:
        return self.text


def save_inputs(inputs: Any, folder: Path) -> list[str]:
    """Returns the options that name the files."""
    named = inputs.items() if isinstance(inputs, Mapping) else [(None, inputs)]
    options = []
    for number, (name, value) in enumerate(named):
        file = folder / f"input-{number}.npy"
        np.save(file, as_array("inputs" if name is None else f"inputs[{name!r}]", value)[0])
        options.append(f"--input={file}" if name is None else f"--input={name}={file}")
    if not options:
        raise ValueError("inputs: is empty")
    return options


def check_model(
    model: PathLike,
    inputs: Any,
    *,
    kernel: str | None = None,
    provider: str | None = None,
    optimization: str | None = None,
    delegate: PathLike | None = None,
    corpus: PathLike | None = None,
) -> ModelReport:
    """Runs the model on one array, or on a dict of arrays by name, and judges each node.

    The findings are saved only if a corpus is given.
    """
    file = as_path("model", model).absolute()
    if not file.is_file():
        raise FileNotFoundError(f"model: there is no file {file}")
    named = {"kernel": kernel, "provider": provider, "optimization": optimization}
    choices = {name: as_text(name, value) for name, value in named.items() if value is not None}
    with tempfile.TemporaryDirectory(prefix="quantcheck-") as folder:
        options = _command.options_of(
            model=file,
            delegate=None if delegate is None else as_path("delegate", delegate),
            corpus=Path(folder) if corpus is None else as_path("corpus", corpus),
            **choices,
        )
        text, report = _command.run(["check", *options, *save_inputs(inputs, Path(folder))])
    keys = ("name", "operator", "status", "error_steps", "detail")
    nodes = [
        Node(**{key: node[key] for key in keys}, kernel=one["name"])
        for one in report["kernels"]
        for node in one["nodes"]
    ]
    are_saved = corpus is not None
    replay = None if are_saved else "give check_model a corpus, which saves the finding"
    text = text_for_python(text, report, are_saved, replay)
    return ModelReport(nodes, findings_in(report, are_saved), text)
