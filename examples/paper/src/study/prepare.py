"""Splits data/words.txt into training and test words, and copies the test words with a typo."""

import csv
import random
from pathlib import Path


def with_typo(word: str) -> str:
    at = random.Random(word).randrange(len(word) - 1)
    return word[:at] + word[at + 1] + word[at] + word[at + 2 :]


def write(name: str, rows: list[tuple[str, str]]) -> None:
    with Path("data/prepared", name).open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows([("prompt", "reference"), *rows])


if __name__ == "__main__":
    lines = [line.split() for line in Path("data/words.txt").read_text("utf-8").splitlines()]
    words = [(word, language.rstrip(":")) for language, *some in lines for word in some]
    random.Random(0).shuffle(words)
    test, train = words[: len(words) // 3], words[len(words) // 3 :]
    Path("data/prepared").mkdir(exist_ok=True)
    write("train.csv", train)
    write("clean.csv", test)
    write("typos.csv", [(with_typo(word), language) for word, language in test])
