"""A test oracle and search harness for quantized kernels.

docs/python.md describes this module, and docs/python-kernels.md the part that a plugin uses.
"""

import importlib
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from quantcheck import caffe2 as caffe2
    from quantcheck import strategies as strategies
    from quantcheck._case import Case as Case
    from quantcheck._case import Expected as Expected
    from quantcheck._case import assert_close as assert_close
    from quantcheck._case import avoid_overflow as avoid_overflow
    from quantcheck._command import RunError as RunError
    from quantcheck._generator import Generator as Generator
    from quantcheck._models import ModelReport as ModelReport
    from quantcheck._models import Node as Node
    from quantcheck._models import check_model as check_model
    from quantcheck._plugin import Contract, Formats, Kernel, Problem, Tensor, Unsupported, pack
    from quantcheck._search import Finding as Finding
    from quantcheck._search import Report as Report
    from quantcheck._search import search as search

    __version__: str

# A plugin may run where only these names exist, so `import *` gives no others.
__all__ = ["Contract", "Formats", "Kernel", "Problem", "Tensor", "Unsupported", "pack"]

# Each name is imported when it is first used. The command and pytest then start without NumPy, and
# a plugin needs neither the compiled module nor Hypothesis.
_HOMES = {
    **dict.fromkeys(__all__, "_plugin"),
    **dict.fromkeys(("Case", "Expected", "assert_close", "avoid_overflow"), "_case"),
    **dict.fromkeys(("ModelReport", "Node", "check_model"), "_models"),
    **dict.fromkeys(("Finding", "Report", "search"), "_search"),
    "Generator": "_generator",
    "RunError": "_command",
    "__version__": "_case",
    "caffe2": "caffe2",
    "strategies": "strategies",
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        if name not in _HOMES:
            raise AttributeError(f"module 'quantcheck' has no attribute {name!r}")
        try:
            home = importlib.import_module(f"quantcheck.{_HOMES[name]}")
        except ModuleNotFoundError as error:
            if not (error.name or "").startswith("quantcheck."):
                raise
            raise ImportError(
                f"quantcheck.{name} needs the Python package; run the quantcheck command that "
                "`pip install` has put beside this interpreter"
            ) from None
        value = globals()[name] = home if _HOMES[name] == name else getattr(home, name)
        return value

    def __dir__() -> list[str]:
        return sorted(_HOMES)
