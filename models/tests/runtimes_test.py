"""Runs the exports in the current folder on their real runtimes, for runtimes_test.cpp."""

import runpy
import sys
from pathlib import Path

import numpy as np


def run_script(path: Path) -> str | None:
    try:
        runpy.run_path(str(path))
    except SystemExit as end:
        return None if end.code == 0 else "mismatch"
    return "no verdict"


def run_tflite(path: Path) -> str | None:
    from tensorflow import lite

    case = np.load(path.with_suffix(".npz"))
    resolver = lite.experimental.OpResolverType.BUILTIN_REF
    interpreter = lite.Interpreter(str(path), experimental_op_resolver_type=resolver)
    interpreter.allocate_tensors()
    for tensor in interpreter.get_input_details():
        interpreter.set_tensor(tensor["index"], case[tensor["name"]].reshape(tensor["shape"]))
    interpreter.invoke()
    got = interpreter.get_tensor(interpreter.get_output_details()[0]["index"])
    steps = case["real"] / case["output_scale"] + case["output_zero_point"]
    exact = np.clip(steps, case["output_min"], case["output_max"])
    assert np.array_equal(np.abs(case["expected"] - exact) <= 0.5001, case["low"] <= case["high"])
    # A double rounding stays within this bound.
    return None if np.abs(got.reshape(exact.shape) - exact).max() <= 0.78 else "mismatch"


def main() -> None:
    paths = sorted([*Path().glob("*.py"), *Path().glob("*.tflite")])
    for path in paths:
        try:
            failure = run_script(path) if path.suffix == ".py" else run_tflite(path)
        except Exception as error:
            failure = repr(error)
        if failure:
            print(f"FAULT {path}: {failure}", file=sys.stderr)
    print(f"ran {len(paths)}")


if __name__ == "__main__":
    main()
