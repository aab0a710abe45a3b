"""Makes study-v1.zip through the commands alone. Run it with the release's own engine:

PYTHONPATH=tests python tests/release/make.py
"""

import tempfile
import zipfile
from pathlib import Path

from support.project import Project
from support.released import ARCHIVE, GRADED, its_server

JUDGE = """\
from evenhand import Reply, Sample, accept, judge, reject
from study.marks import MARKS


@judge(needs_reference=True, controls=[accept("7!", reference="7"), reject("8!", reference="7")])
def unmarked(sample: Sample, reply: Reply, strict: bool = True) -> bool:
    return reply.text.strip(MARKS) == sample.reference
"""
LEFT_OUT = (".git", "tmp", "__pycache__", "run.lock")

with tempfile.TemporaryDirectory() as folder, its_server() as server:
    Project(folder).evenhand("init", "study", "--requirement", "evenhand==0.1.0").exits(0)
    study = Project(Path(folder) / "study")
    sums = (
        {"sample_id": f"q{n}", "prompt": f"{n} + 100?", "reference": n + 100} for n in range(24)
    )
    study.write_rows("data/sums.jsonl", sums)
    study.add_model("scripted", server, price={"output_per_million": 100})
    study.add_model("grader", server, id="grader")
    study.write("src/study/marks.py", 'MARKS = ".!"\n')
    study.write("src/study/mine.py", JUDGE)
    study.write("conf/judge/mine.yaml", "_target_: study.mine.unmarked\nstrict: true\n")
    study.write("conf/judge/grader.yaml", "name: llm\nmodel: grader\n")
    for old, new in {
        "model: smollm2 ": "model: scripted ",
        "judge: one-word ": "judge: mine ",
        "name: one-word-answers ": "name: sums ",
        "path: data/samples.jsonl ": "path: data/sums.jsonl ",
    }.items():
        study.edit("conf/config.yaml", old, new)
    study.evenhand("run", "--yes", *GRADED).exits(0)
    study.evenhand("run", "--yes").exits(0)
    study.evenhand("review", typed="y\ny it is right\nq\n").exits(0)
    study.evenhand("claim", "new", "sums").exits(0)
    with zipfile.ZipFile(ARCHIVE, "w", zipfile.ZIP_DEFLATED) as archive:
        for path in sorted(study.root.rglob("*")):
            name = path.relative_to(study.root)
            if path.is_file() and not {*name.parts} & {*LEFT_OUT, "requirements.lock"}:
                archive.writestr(name.as_posix(), path.read_bytes())
