"""Runs a whole model with the back end of one of the kernels."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from quantcheck_tflite import OPTIMIZED, REFERENCE, WITH_XNNPACK, load_delegate
from quantcheck_tflite.runtime import lite

RESOLVERS = {"tflite/reference": REFERENCE, "tflite/xnnpack": WITH_XNNPACK}


def model_loader(plugin: str, kernel: str) -> Callable[[str, bool, str], Any]:
    resolver = lite().OpResolverType[RESOLVERS.get(kernel, OPTIMIZED)]
    delegates = [load_delegate(plugin)] if kernel.startswith("tflite/delegate/") else []

    def load(path: str, _is_as_saved: bool, _save_as: str) -> Any:
        model = Path(path).read_bytes()

        def start() -> Any:
            return lite().Interpreter(
                model_content=model,
                experimental_delegates=delegates,
                num_threads=1,
                experimental_op_resolver_type=resolver,
            )

        # A model may keep state in its variables, so each run gets a new interpreter.
        def run(inputs: list[Any]) -> list[Any]:
            interpreter = start()
            feed = list(zip(interpreter.get_input_details(), inputs, strict=True))
            for details, array in feed:
                if tuple(details["shape"]) != array.shape:
                    interpreter.resize_tensor_input(details["index"], array.shape)
            interpreter.allocate_tensors()
            for details, array in feed:
                interpreter.set_tensor(details["index"], array)
            interpreter.invoke()
            return [read(interpreter, details) for details in interpreter.get_output_details()]

        start()
        return run

    return load


def read(interpreter: Any, details: dict[str, Any]) -> Any:
    """Returns None for a tensor that is empty, or that is a handle and has no values."""
    try:
        return interpreter.get_tensor(details["index"])
    except ValueError:
        return None
