import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import settings

pytest_plugins = ["pytester"]

ROOT = Path(__file__).parents[2]
sys.path.insert(0, str(ROOT / "package/template/python"))
sys.dont_write_bytecode = True
settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture
def root():
    return ROOT


@pytest.fixture
def project(pytester):
    """This is a folder that `quantcheck init --python` has written."""
    subprocess.run([sys.executable, "-m", "quantcheck", "init", "--python"], check=True)
    return pytester


@pytest.fixture
def padding_bug():
    """This is the template's conv, but it pads with 0 and not with the zero point."""
    source = (ROOT / "package/template/python/my_conv.py").read_text()
    right = "constant_values=case.input.zero_point[0]"
    assert right in source
    return source.replace(right, "constant_values=0")
