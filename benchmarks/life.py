"""Lives several repos' lives, and stops at the first run whose scores are not a first run's.

python benchmarks/life.py [LIVES STEPS]
"""

import sys
import tempfile
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from support.life import Life

lives, steps = map(int, sys.argv[1:] or (4, 40))
for seed in range(1, lives + 1):
    with tempfile.TemporaryDirectory() as folder:
        life = Life(Path(folder), seed)
        life.live(steps)
        print(f"Seed {seed}: {life.count} steps passed; {life.stops} first stopped with a remedy.")
