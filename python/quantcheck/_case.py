"""A case as a Python test sees it, and the oracle's verdict on a result."""

import dataclasses
import os
from collections.abc import Mapping
from typing import Any, NamedTuple, NoReturn

import numpy as np

import quantcheck._native as native
from quantcheck._arguments import (
    CheckedContract,
    PathLike,
    as_array,
    as_contract,
    as_doubles,
    as_path,
    as_text,
    wrong_type,
)
from quantcheck._plugin import Contract, Problem, Tensor
from quantcheck._problem import checked_result, from_bf16, read_problem, to_bf16

__version__ = native.version

CASE_FORMAT = 1
DEFAULT_CONTRACT = as_contract(Contract())
DEEPEST_NESTING = 8
MOST_VALUES_TO_SHOW = 64
PROBLEM_FIELDS = tuple(field.name for field in dataclasses.fields(Problem))


def refuse_change(self: object, name: str, value: object) -> NoReturn:
    raise AttributeError(f"{name}: a case cannot be changed, since the oracle would not see it")


class FixedTensor(Tensor):
    __slots__ = ()
    __setattr__ = refuse_change


class Expected(NamedTuple):
    """These arrays have the output's shape. All but `real` have its type too."""

    output: Any
    lowest: Any
    highest: Any
    real: Any


class Case(Problem):
    """One call of a kernel, with its data. It has every field of a plugin's Problem."""

    __slots__ = ("_held", "_contract")
    _held: native.Case | None
    _contract: CheckedContract
    __setattr__ = refuse_change

    def __init__(self, op: str, **fields: Any) -> None:
        """Takes the keys of a case file. An array gives its tensor's shape and default type."""
        document = {"format": CASE_FORMAT, "op": as_text("op", op)}
        for key, value in fields.items():
            if key in ("input", "weights", "bias") and value is not None:
                document[key] = tensor_document(key, value)
            elif key == "inputs" and isinstance(value, list | tuple):
                document[key] = [tensor_document(f"inputs[{i}]", v) for i, v in enumerate(value)]
            else:
                document[key] = plain(key, value)
        self._hold(native.Case.from_document(document), DEFAULT_CONTRACT)

    def _take(self, problem: Problem, held: native.Case | None, contract: CheckedContract) -> None:
        for tensor in (*problem.inputs, problem.weights, problem.bias, problem.output):
            if tensor is not None:
                object.__setattr__(tensor, "__class__", FixedTensor)
        for name in PROBLEM_FIELDS:
            object.__setattr__(self, name, getattr(problem, name))
        object.__setattr__(self, "_held", held)
        object.__setattr__(self, "_contract", contract)

    def _hold(self, held: native.Case, contract: CheckedContract) -> None:
        self._take(read_problem(held.address, with_data=True, owner=held), held, contract)

    @property
    def _native(self) -> native.Case:
        """A case in a search views the worker's buffers, and is copied only when it is needed."""
        if self._held is None and not self._address:
            raise ValueError("case: it came from a search, and its call has ended")
        held = self._held or native.Case.from_problem(self._address)
        object.__setattr__(self, "_held", held)
        return held

    @staticmethod
    def load(path: PathLike, contract: Contract | None = None) -> "Case":
        """Loads the last call of a case file. The case remembers the contract, as if drawn."""
        file = as_path("path", path)
        checked = DEFAULT_CONTRACT if contract is None else as_contract(contract)
        return parse_case(file.read_bytes(), os.fsencode(file).decode(errors="replace"), checked)

    def save(self, path: PathLike) -> None:
        as_path("path", path).write_text(self._native.text(), encoding="utf-8")

    @property
    def value_count(self) -> int:
        """Counts the values of the inputs, the weights and the bias."""
        return self._native.value_count

    def expected(self, contract: Contract | None = None) -> Expected:
        """Returns the ideal output, and the range that assert_close() accepts for each value."""
        *stored, real = self._native.answer(contract_for(self, contract))
        output, lowest, highest = (values.astype(self.output.dtype) for values in stored)
        return Expected(output, lowest, highest, real)

    def __repr__(self) -> str:
        text = self._native.describe()
        if self.value_count <= MOST_VALUES_TO_SHOW:
            named = [("input", tensor) for tensor in self.inputs]
            for name, tensor in (*named, ("weights", self.weights), ("bias", self.bias)):
                text += f"; {name} = {tensor.data.ravel().tolist()}" if tensor else ""
        return f"<Case {text}>"

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Case) and self._native.raw() == other._native.raw()

    def __hash__(self) -> int:
        return hash(self._native.raw())

    def __reduce__(self) -> tuple[Any, ...]:
        return parse_case, (self._native.raw(), "a pickle", self._contract)

    def __copy__(self) -> "Case":
        return case_of(self._native, self._contract)

    def __deepcopy__(self, _: object) -> "Case":
        return self.__copy__()


def case_of(held: native.Case, contract: CheckedContract) -> Case:
    case = Case.__new__(Case)
    case._hold(held, contract)
    return case


def parse_case(contents: bytes, name: str, contract: CheckedContract) -> Case:
    return case_of(native.Case.parse(contents, name), contract)


def borrow(problem: Problem, contract: CheckedContract) -> Case:
    """Returns a case that shares a worker's buffers. Call give_back() when the call ends."""
    case = Case.__new__(Case)
    case._take(problem, None, contract)
    return case


def give_back(case: Case) -> None:
    object.__setattr__(case, "_address", 0)


def plain(name: str, value: Any, depth: int = 0) -> Any:
    """Converts a value to what JSON would hold."""
    if depth > DEEPEST_NESTING:
        raise ValueError(f"{name}: is nested too deeply")
    if value is None or isinstance(value, bool | np.bool_):
        return None if value is None else bool(value)
    if isinstance(value, str):
        return as_text(name, value)
    if isinstance(value, Mapping):
        return {as_text(name, k): plain(f"{name}.{k}", v, depth + 1) for k, v in value.items()}
    if isinstance(value, list | tuple):
        return [plain(name, item, depth + 1) for item in value]
    if isinstance(value, np.dtype | type):
        return np.dtype(value).name
    array, _ = as_array(name, value)
    return array.astype(np.int64 if array.dtype.kind == "i" else np.float64).tolist()


def tensor_document(name: str, given: Any) -> Any:
    fields = dict(given) if isinstance(given, Mapping) else {"data": given}
    if "data" not in fields:
        raise ValueError(f"{name}.data: is missing")
    array, type_name = as_array(f"{name}.data", fields.pop("data"))
    document = plain(name, fields)
    fills_shape = array.ndim == 0 and "shape" in document
    document["data"] = float(array) if fills_shape else as_doubles(array)
    if document.setdefault("shape", list(array.shape)) != list(array.shape) and array.ndim > 1:
        raise ValueError(f"{name}.shape: is {document['shape']}, and data has {list(array.shape)}")
    if "encoding" not in document:
        document.setdefault("dtype", type_name or array.dtype.name)
    return document


def as_case(case: object) -> Case:
    if not isinstance(case, Case):
        raise wrong_type("case", case, "a quantcheck.Case")
    return case


def contract_for(case: Case, contract: Contract | None) -> native.Contract:
    return (case._contract if contract is None else as_contract(contract)).native


def assert_close(got: Any, case: Case, contract: Contract | None = None) -> None:
    """Raises AssertionError unless `got` is a right output of the case.

    The contract gives the rounding model and the accuracy. A drawn case brings its own.
    """
    __tracebackhide__ = True
    output = as_case(case).output
    result = checked_result(as_array("got", got)[0], output, "got:")
    if output.type == "bf16":
        result = from_bf16(to_bf16(result))
    if wrong := case._native.judge(as_doubles(result), contract_for(case, contract)):
        raise AssertionError(f"{wrong}\ncase: {case!r}")


def avoid_overflow(case: Case, saturation: str = "adjacent") -> Case:
    """Returns the case with each weight that would overflow vpmaddubsw moved toward zero."""
    repair = as_contract(Contract(saturation=saturation)).native
    return case_of(as_case(case)._native.conformed(repair), case._contract)
