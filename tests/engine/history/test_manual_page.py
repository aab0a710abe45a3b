import json
import re

import pytest
from test_docs import follow, script  # noqa: F401 (a fixture)

from support.data import ROOT


def obedient(call):
    """Gives the bare number when it is told to, and else only now and then."""
    n = int(re.search(r"What is (\d+)", call.text)[1])
    return str(n + 1) if "alone" in call.text or n % len(call.text) < 9 else f"It is {n + 1}."


@pytest.mark.slow
def test_the_page_leads_from_a_first_draft_to_a_confirmed_claim(follow, study, server, here):  # noqa: F811
    def report():
        return json.loads(study.read("studies/sums/out/report/report.json"))

    server.script = obedient
    study.commit()
    follow(script(ROOT / "docs/tries.md"))
    listed = json.loads(here("runs", "--json").text)
    assert [run["tries"] for run in listed] == [1, 2, 3, 1]
    assert listed[1]["changes"] == ["new: prompt draft edited"]
    assert report()["decision"]["choose"] == "new"
    assert "moved/report.html" not in study.call("git", "ls-files").text
    assert "holds" in here("claim", "rerun", "bare-numbers").exits(0).text
    assert "2 looks left" in here("plan", "+study=sums").text
    assert (
        "sealed" in here("claim", "rerun", "bare-numbers", "++samples.confirm=show").exits(3).text
    )
    study.call("dvc", "repro", "--force", "--single-item", "studies/sums/dvc.yaml:report").exits(0)
    assert report()["holdout"]["look"] == 1
