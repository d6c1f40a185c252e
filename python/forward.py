"""In a wheel, this file makes `import quantcheck` in a plugin give the whole installed package.

It is installed beside the worker's script. It finds the package by its place, because the plugin's
interpreter may be another one, in which the package is not installed.
"""

import importlib.util
import sys
from pathlib import Path

spec = importlib.util.spec_from_file_location(__name__, Path(__file__).parents[4] / "__init__.py")
assert spec is not None and spec.loader is not None
sys.modules[__name__] = importlib.util.module_from_spec(spec)
spec.loader.exec_module(sys.modules[__name__])
