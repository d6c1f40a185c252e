"""Loads TFLite's interpreter from whichever of its three packages is installed."""

import ctypes
import enum
import functools
import importlib.util
import os
import sys
from pathlib import Path
from typing import Any

import numpy as np

PACKAGES = ("tensorflow", "ai_edge_litert", "tflite_runtime")
BINDING = "_pywrap_tensorflow_interpreter_wrapper"


@functools.cache
def package() -> tuple[str, Path]:
    for name in PACKAGES:
        spec = importlib.util.find_spec(name)
        if spec and spec.origin:
            return name, Path(spec.origin).parent
    raise ImportError(f"{sys.executable} has none of {', '.join(PACKAGES)}; run ./run frameworks")


@functools.cache
def version() -> str:
    name, folder = package()
    found = [info.stem.split("-") for info in folder.parent.glob(f"{name}*.dist-info")]
    number = next(
        (v for n, v in found if n.removesuffix("_cpu").removesuffix("_nightly") == name), ""
    )
    # LiteRT counts its releases anew, and the other two share TensorFlow's numbers.
    return f"litert-{number}" if name == "ai_edge_litert" else number


@functools.cache
def binding() -> Any:
    path = package()[1] / "lite/python/interpreter_wrapper" / f"{BINDING}.so"
    spec = importlib.util.spec_from_file_location(BINDING, path)
    assert spec and spec.loader
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


class TensorFlowLite:
    """Provides the part of tf.lite that the adapter needs, directly on the binding under it.

    Importing all of TensorFlow takes 20 times as long, and starts threads that no fork survives.
    """

    class OpResolverType(enum.IntEnum):
        BUILTIN = 1
        BUILTIN_REF = 2
        BUILTIN_WITHOUT_DEFAULT_DELEGATES = 3

    class Interpreter:
        def __init__(
            self,
            model_content: bytes,
            experimental_delegates: list[Any],
            num_threads: int,
            experimental_op_resolver_type: int,
        ) -> None:
            self._model = model_content  # The binding only borrows the model's bytes.
            self._interpreter = binding().CreateWrapperFromBuffer(
                model_content,
                experimental_op_resolver_type,
                [],
                [],
                False,
                False,
                num_threads,
                False,
            )
            for delegate in experimental_delegates:
                self._interpreter.ModifyGraphWithDelegate(delegate[0])
            self.allocate_tensors = self._interpreter.AllocateTensors
            self.set_tensor = self._interpreter.SetTensor
            self.invoke = self._interpreter.Invoke
            self.get_tensor = self._interpreter.GetTensor

        def get_input_details(self) -> list[dict[str, Any]]:
            return self._details_of(self._interpreter.InputIndices())

        def get_output_details(self) -> list[dict[str, Any]]:
            return self._details_of(self._interpreter.OutputIndices())

        def resize_tensor_input(self, index: int, shape: tuple[int, ...]) -> None:
            self._interpreter.ResizeInputTensor(index, np.array(shape, np.int32), False, 0)

        def _details_of(self, indices: Any) -> list[dict[str, Any]]:
            size = self._interpreter.TensorSize
            return [{"index": index, "shape": size(index, 0)} for index in map(int, indices)]

    @staticmethod
    def load_delegate(library: str, options: dict[str, str]) -> tuple[Any, ...]:
        """Returns the delegate's address, and then everything that it may still point to."""
        create = ctypes.CDLL(library).tflite_plugin_create_delegate
        create.restype = ctypes.c_void_p
        texts = ctypes.c_char_p * len(options)
        complaints: list[bytes] = []
        complain = ctypes.CFUNCTYPE(None, ctypes.c_char_p)(complaints.append)
        keys, values = texts(*map(os.fsencode, options)), texts(*map(os.fsencode, options.values()))
        address = create(keys, values, ctypes.c_size_t(len(options)), complain)
        if not address:
            raise ValueError(b" ".join(complaints).decode(errors="replace") or "it gives no reason")
        return address, keys, values, complain


@functools.cache
def lite() -> Any:
    """Returns a module or class that has Interpreter, OpResolverType and load_delegate."""
    name = package()[0]
    if name != "tensorflow":
        return importlib.import_module(f"{name}.interpreter")
    binding()
    return TensorFlowLite


def node_count(interpreter: Any) -> int:
    """No package has a public way to tell whether a delegate took an operator."""
    return int(interpreter._interpreter.NumNodes())
