"""Small studies on disk and judges by name, for the tests of judges."""

import shutil
import textwrap

import pytest

from evenhand.config.judge import Judge
from evenhand.config.study import Study
from evenhand.config.targets import use_code_in
from evenhand.core.files import read_lines, write_lines
from evenhand.core.records.results import Result, Score
from evenhand.core.workspace import Workspace
from evenhand.judges import Reply, Sample, load_judge
from evenhand.judges.request import in_this_process
from evenhand.judges.scoring import score_all

needs_sandbox = pytest.mark.skipif(not shutil.which("bwrap"), reason="bubblewrap is absent")


def builtin(name, **options):
    return load_judge(Judge(name=name, **options))


def rule(name, text, reference=None, /, prompt=None, row=None, **options):
    """A built-in judge's ruling on one text. `row` holds the sample's other columns."""
    sample = Sample("s", prompt, reference, columns=row or {})
    judge = builtin(name, **options)
    judge.check_sample(sample)
    return judge.rule(sample, Reply(text))


def own(folder, source):
    """The config of the function `mine` in `source`, which is saved as the user's own code."""
    code = folder / "src"
    code.mkdir(parents=True, exist_ok=True)
    text = "from evenhand.judges import *\n" + textwrap.dedent(source).strip("\n") + "\n"
    (code / "own_judges.py").write_text(text, encoding="utf-8")
    use_code_in(folder)  # forgets an earlier copy of the module
    use_code_in(code)
    return {"_target_": "own_judges.mine"}


def samples_of(pairs):
    return [Sample(f"s{n}", prompt, reference) for n, (prompt, reference) in enumerate(pairs, 1)]


def frozen(folder, judge, samples, outputs=None, extract=None, **keys):
    """A workspace and its study. `outputs` has for each arm a Result, or a text for each sample."""
    workspace, outputs = Workspace(folder), outputs or {"a": []}
    write_lines(workspace.samples, samples)
    for arm, rows in outputs.items():
        results = (
            Result(sample_id=samples[n].sample_id, status="ok", output=row)
            if isinstance(row, str)
            else row
            for n, row in enumerate(rows)
        )
        write_lines(workspace.results(arm), results)
    model = {"provider": "recorded", "id": "none"}
    arms = [{"name": name, "model": model, "extract": extract} for name in outputs]
    study = {"name": "test", "samples": {}, "arms": arms, "judge": judge, **keys}
    return workspace, Study.model_validate(study)


def scores_of(workspace, arm="a"):
    return list(read_lines(workspace.scores(arm), Score))


def scored(scorer, sample, output):
    """The Score of an output that is nothing but text."""
    result = Result(sample_id=sample.sample_id, status="ok", output=output)
    (score,) = score_all([scorer.submit(sample, result)], in_this_process)
    return score
