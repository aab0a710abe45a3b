"""Times the search of training data, and checks that it finds what was planted and no more.

Run: python benchmarks/leakage.py [MEGABYTES]

The training data is JSON Lines over the samples' own vocabulary: nine documents in ten are in a
Latin script, with accents and escapes, and the tenth is Chinese with no spaces.
"""

import json
import random
import sys
import tempfile
import time
from itertools import accumulate
from pathlib import Path

from evenhand.data.samples.leakage import found_in_files

rng = random.Random(0)
WORDS = ["".join(rng.choices("etaoinshrdlucmé", k=rng.randint(2, 8))) for _ in range(20_000)]
HANZI = [chr(0x4E00 + index) for index in range(20_000)]
ZIPF = list(accumulate(1 / rank for rank in range(1, 20_001)))


def text(length: int, chinese: bool) -> str:
    words = rng.choices(HANZI if chinese else WORDS, cum_weights=ZIPF, k=length)
    return ("" if chinese else " ").join(words)


def write_corpus(path: Path, size: int, planted: list[str]) -> None:
    latin, chinese = ([text(20, script) for _ in range(50_000)] for script in (False, True))
    with path.open("wb") as file:
        for share, copy in enumerate([*planted, ""], 1):
            while file.tell() < size * share / (len(planted) + 1):
                document = ".\n".join(rng.choices(chinese if rng.random() < 0.1 else latin, k=20))
                line = json.dumps({"text": document}, ensure_ascii=rng.random() < 0.2)
                file.write(f"{line}\n".encode())
            file.write(f"{json.dumps({'text': f'Before. {copy} After.'})}\n".encode())


def main(megabytes: int) -> None:
    samples = {f"s{index}": text(45, chinese=index % 10 == 0) for index in range(2000)}
    samples["short"] = "What is 17 + 25?"
    edited = samples["s2"].split()
    edited[10], edited[30] = "another", "word"
    planted = {
        "s1": samples["s1"].upper().replace(" ", " \n "),
        "s2": " ".join(edited),
        "s10": " ".join(samples["s10"]),
    }
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "train.jsonl"
        write_corpus(path, megabytes * 1_000_000, list(planted.values()))
        started = time.perf_counter(), time.process_time()
        found = found_in_files(samples.items(), [path]).get(path, [])
        wall, cpu = time.perf_counter() - started[0], time.process_time() - started[1]
    print(f"{len(samples):,} samples, {megabytes:,} MB: {wall:.1f} s ({cpu:.1f} s of CPU)")
    print(f"planted {list(planted)}, found {found}")
    sys.exit(found != list(planted))


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 1000)
