"""The public data sets, which stand beside the repo and are never committed."""

import os
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
"""The repo under test. Under `make test` it is a copy: see template.py."""
_CLONE = Path(sys.prefix).parent
DATA = Path(os.environ.get("EVENHAND_DATA_MIRROR") or _CLONE.parent / "shared" / "data")

needs_data = pytest.mark.skipif(
    not DATA.is_dir(),
    reason="GSM8K and BIG-Bench Hard are absent; name their folder in EVENHAND_DATA_MIRROR",
)
