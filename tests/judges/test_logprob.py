import pytest

from evenhand.config.study import Study
from evenhand.core.errors import InputError
from evenhand.engine.jobs.scoring import members_of
from evenhand.judges import Reply, Sample
from support.judging import builtin


def test_the_score_is_the_references_log_likelihood():
    plain, exam = (
        Sample("s", "", "Lima"),
        Sample("s", "", "B", columns={"choices": {"A": "x", "B": "yz"}}),
    )
    assert builtin("logprob").rule(plain, Reply(logprobs=(-2.0,))).score == -2
    assert builtin("logprob", normalise="length").rule(plain, Reply(logprobs=(-2.0,))).score == -0.5
    assert builtin("logprob").rule(exam, Reply("A", logprobs=(-1.0, -3.0))).score == -3
    assert builtin("logprob").rule(plain, Reply("Lima")).unparsable


def test_an_arm_that_gives_no_log_likelihood_is_refused():
    arms = [{"name": "chat", "model": {"provider": "openai", "id": "x"}}]
    tree = {"name": "t", "samples": {}, "arms": arms, "judge": {"name": "logprob"}}
    with pytest.raises(InputError, match="chat gives none"):
        members_of(Study.model_validate(tree))
