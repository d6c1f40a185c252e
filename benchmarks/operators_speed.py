"""Times the oracle of each operator without weights beside NumPy, on a million values.

Usage: python operators_speed.py build/benchmarks/oracle_time

Both sides start from integer codes, end with unrounded float64 results, and use one thread.
"""

import json
import os
import subprocess
import sys
import tempfile
import timeit
from collections.abc import Callable
from pathlib import Path
from typing import Any

os.environ["OPENBLAS_NUM_THREADS"] = "1"

import numpy as np  # noqa: E402 (the setting above is read as NumPy loads)

SCALE, ZERO_POINT = 0.05, 3
IMAGE = [1, 128, 128, 64]
ROWS = [1024, 1024]


def softmax(x: Any) -> Any:
    powers = np.exp(x - x.max(axis=1, keepdims=True))
    return powers / powers.sum(axis=1, keepdims=True)


def gelu(x: Any) -> Any:
    return 0.5 * x * (1 + np.tanh(0.7978845608028654 * (x + 0.044715 * x * x * x)))


def pool(combine: Any, x: Any) -> Any:
    """Combines the nine shifted views of a 3x3 window, which is NumPy's fastest way."""
    result = x[:, :-2, :-2].copy()
    for tap in range(1, 9):
        combine(result, x[:, tap // 3 : tap // 3 + 126, tap % 3 : tap % 3 + 126], out=result)
    return result


def resize(x: Any) -> Any:
    places = np.arange(150) * 127 / 149
    low = np.minimum(places.astype(int), 126)
    weights = places - low
    x = x[:, low] + (x[:, low + 1] - x[:, low]) * weights[:, None, None]
    return x[:, :, low] + (x[:, :, low + 1] - x[:, :, low]) * weights[:, None]


# A row has the operator, its attributes, its inputs' shapes, and NumPy's function of real values.
OPERATORS: list[tuple[str, dict[str, Any], list[list[int]], Callable[..., Any]]] = [
    ("add", {}, [ROWS, ROWS], np.add),
    ("sub", {}, [ROWS, [1024]], np.subtract),
    ("mul", {}, [ROWS, ROWS], np.multiply),
    ("average_pool", {"kernel_shape": [3, 3]}, [IMAGE], lambda x: pool(np.add, x) / 9),
    ("max_pool", {"kernel_shape": [3, 3]}, [IMAGE], lambda x: pool(np.maximum, x)),
    ("mean", {"axes": [1, 2]}, [IMAGE], lambda x: x.mean(axis=(1, 2))),
    ("sum", {"axes": [1]}, [ROWS], lambda x: x.sum(axis=1)),
    ("softmax", {"axis": 1}, [ROWS], softmax),
    ("sigmoid", {}, [ROWS], lambda x: 1 / (1 + np.exp(-x))),
    ("tanh", {}, [ROWS], np.tanh),
    ("hard_swish", {}, [ROWS], lambda x: x * np.clip(x + 3, 0, 6) / 6),
    ("leaky_relu", {"alpha": 0.1}, [ROWS], lambda x: np.maximum(x, 0.1 * x)),
    ("gelu", {"approximate": "tanh"}, [ROWS], gelu),
    ("relu", {}, [ROWS], lambda x: np.maximum(x, 0)),
    ("quantize", {}, [ROWS], lambda x: x / SCALE),
    ("dequantize", {}, [ROWS], lambda x: x),
    ("requantize", {}, [ROWS], lambda x: x),
    ("batch_matmul", {}, [[64, 128, 128], [64, 128, 128]], np.matmul),
    (
        "resize",
        {"sizes": [150, 150], "interpolation": "linear", "coordinates": "align_corners"},
        [IMAGE],
        resize,
    ),
    ("pad", {"pad_before": [1, 1], "pad_after": [1, 1]}, [ROWS], lambda x: np.pad(x, 1)),
    (
        "rearrange",
        {"movement": "transpose", "permutation": [0, 3, 1, 2]},
        [IMAGE],
        lambda x: np.ascontiguousarray(x.transpose(0, 3, 1, 2)),
    ),
]


def case_of(op: str, attributes: dict[str, Any], arrays: list[Any]) -> dict[str, Any]:
    codes = {"dtype": "s8", "scale": SCALE, "zero_point": ZERO_POINT}
    floats = {"dtype": "f32"}
    kind = floats if op == "quantize" else codes
    tensors = [kind | {"shape": x.shape, "data": x.ravel().tolist()} for x in arrays]
    inputs = {"input": tensors[0]} if len(tensors) == 1 else {"inputs": tensors}
    output = floats if op == "dequantize" else codes
    return {"format": 1, "op": op, **attributes, **inputs, "output": output}


def numpy_time(function: Callable[..., Any], arrays: list[Any]) -> float:
    def real(codes: Any) -> Any:
        values = codes.astype(np.float64)
        if codes.dtype == np.int8:
            values -= ZERO_POINT
            values *= SCALE
        return values

    return 1e3 * min(timeit.repeat(lambda: function(*map(real, arrays)), number=1, repeat=9))


def main() -> None:
    random = np.random.default_rng(1)
    print(f"{'operator':<14}{'oracle, ms':>12}{'NumPy, ms':>12}{'ratio':>8}")
    for op, attributes, shapes, function in OPERATORS:
        dtype = np.float32 if op == "quantize" else np.int8
        arrays = [random.integers(-128, 128, shape).astype(dtype) for shape in shapes]
        with tempfile.TemporaryDirectory() as folder:
            file = Path(folder, "case.json")
            file.write_text(json.dumps(case_of(op, attributes, arrays)))
            ours = float(subprocess.check_output([sys.argv[1], file]))
        theirs = numpy_time(function, arrays)
        print(f"{op:<14}{ours:>12.2f}{theirs:>12.2f}{theirs / ours:>8.1f}")


if __name__ == "__main__":
    main()
