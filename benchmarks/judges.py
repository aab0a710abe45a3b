"""Each judge's time on replies of two lengths. A ratio near 1 is time linear in the length.

python benchmarks/judges.py
"""

import time
from functools import partial

from evenhand.config.judge import Judge
from evenhand.judges import Reply, Sample, load_judge
from evenhand.judges.reading.verdicts import verdict_in

SHORT, LONG = 10_000, 80_000
JUDGES = {
    "exact": ("7", {}),
    "contains": ("7", {"ignore_marks": True}),
    "number": ("7", {}),
    "math": ("7", {}),
    "label": ("A", {"labels": {"A": ["spam"], "B": ["é"]}}),
    "qa_f1": ("7", {}),
    "json_keys": (None, {"keys": ["a"]}),
    "markdown_table": (None, {}),
    "script_boundary": (None, {}),
}
# Each is repeated to make a reply: prose, and then what a pattern might try again and again.
PIECES = [
    *("She has 3 bags of 4, so 12 in all. ", "The answer is (A) or 7. ", "Wait, no, it's 7. "),
    *("7", "7,", "7 ", "7.", "7+", "7/", "777,", "7\n", "7 = ", "7?", "A ", "A, ", "not A ", "é "),
    *(" ", "\n", "*", "(", "{", "$", "\\", "\\(", '"', "'", "a", "one ", "spam ", "\u0301", "|"),
    *(
        "\\boxed{",
        "\\boxed{7}",
        "<answer>",
        "answer: ",
        "```x\n",
        "VERDICT: ",
        "<reply>",
        "7 is right",
    ),
]


def seconds(work, text):
    start = time.thread_time()
    work(text)
    return time.thread_time() - start


def ruling(judge, reference, text):
    return judge.rule(Sample("s", None, reference), Reply(text))


def main():
    readers = {
        name: partial(ruling, load_judge(Judge(name=name, **options)), reference)
        for name, (reference, options) in JUDGES.items()
    } | {"llm's verdict": verdict_in}
    print("| Judge | Prose, µs a character | Slowest, µs a character | Worst ratio | On |")
    print("| --- | --- | --- | --- | --- |")
    for name, read in readers.items():
        timed = {
            piece: [seconds(read, piece * (size // len(piece))) / size for size in (SHORT, LONG)]
            for piece in PIECES
        }
        # Under 10 ms, a ratio is the clock's noise.
        ratios = {
            p: long / short for p, (short, long) in timed.items() if short and long * LONG > 0.01
        }
        worst = max(ratios, key=ratios.get, default=None)
        prose, slowest = timed[PIECES[0]][1], max(long for _, long in timed.values())
        ratio = f"{ratios[worst]:.1f} | `{worst!r}`" if worst else "|"
        print(f"| {name} | {prose * 1e6:.2f} | {slowest * 1e6:.2f} | {ratio} |", flush=True)


if __name__ == "__main__":
    main()
