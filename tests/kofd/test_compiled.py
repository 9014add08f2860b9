import subprocess
import sys

import pytest

FILES = {
    "__init__": "",
    "rates": "RATE = 2",
    "inner": """
from kofd.compiled import kernel
from sample.rates import (
    RATE,
)

@kernel()
def scaled(x):
    return RATE * x
""",
    "outer": """
from kofd.compiled import kernel
from sample import inner

@kernel()
def shifted(x):
    return inner.scaled(x) + 1
""",
    "unrelated": "RATE = 2",
}
CALL = "from sample.outer import shifted; print(shifted(10), len(shifted.stats.cache_hits))"


@pytest.mark.parametrize(
    ("file", "old", "new", "result", "cache_hits"),
    [("inner", "* x", "+ x", 13, 0), ("rates", "2", "3", 31, 0), ("unrelated", "2", "3", 21, 1)],
)
def test_a_cached_kernel_follows_the_files_that_it_imports(
    tmp_path, file, old, new, result, cache_hits
):
    def call():
        printed = subprocess.check_output([sys.executable, "-B", "-c", CALL], cwd=tmp_path)
        return tuple(map(int, printed.split()))

    (tmp_path / "sample").mkdir()
    for name, source in FILES.items():
        (tmp_path / "sample" / f"{name}.py").write_text(source)
    assert call() == (21, 0)
    (tmp_path / "sample" / f"{file}.py").write_text(FILES[file].replace(old, new))
    assert call() == (result, cache_hits)
