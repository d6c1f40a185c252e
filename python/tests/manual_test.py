"""Follows docs/python.md. wheel_test.sh runs this file against an installed wheel too."""

import re
import shutil
import subprocess
import sys

import numpy as np
import pytest

import quantcheck as qc


@pytest.fixture
def models(root):
    pytest.importorskip("onnxruntime")
    return root / "model_check/tests/data"


def test_the_examples_and_the_template_pass(project, root, models):
    examples = re.findall(r"```python\n(.*?)```", (root / "docs/python.md").read_text(), re.S)
    for number, example in enumerate(examples):
        (project.path / f"test_example_{number}.py").write_text(example)
    shutil.copy(models / "converts-twice.onnx", "model.onnx")
    np.save("image.npy", np.random.default_rng(1).random((8, 8), np.float32))
    result = project.runpytest_subprocess(
        "-Werror", "--quantcheck-cases=200", "--hypothesis-seed=1"
    )
    result.assert_outcomes(passed=len(examples) + 4)


def test_a_model_has_its_wrong_node_named(models, tmp_path):
    image = np.asfortranarray(np.load(models / "n1-pool-in-the-middle.npy"))
    report = qc.check_model(models / "n1-pool-in-the-middle.onnx", image, corpus=tmp_path)
    assert not report.passed and not report.unchecked
    assert [node.operator for node in report.wrong] == ["AveragePool"]
    assert report.findings[0].file.exists()
    with pytest.raises(qc.RunError, match="nothing"):
        qc.check_model(models / "n1-pool-in-the-middle.onnx", {"nothing": image})


def test_the_command_runs_built_in_kernels_and_plugins(root, tmp_path):
    plugin = re.search(r"```python\n(.*?)```", (root / "docs/python-kernels.md").read_text(), re.S)
    (tmp_path / "plugin.py").write_text(plugin[1])
    for choice in ("--kernel=builtin/scalar", "--plugin=plugin.py"):
        command = [sys.executable, "-m", "quantcheck", "check", choice, "--cases=50"]
        assert "Cases: 50." in subprocess.check_output(command, cwd=tmp_path, text=True)
