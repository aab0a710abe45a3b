import pytest

from evenhand.core.errors import BudgetReached, InputError
from evenhand.core.records.calls import Completion
from evenhand.models.calls.budget import cost_of, most_cost
from support.calling import Pretend, http, pretend_run, question, study_of

# A call may cost 10 cents, and costs 2: the pretend server's answer is two tokens.
ARM = {"model": {"price": {"output_per_million": 10_000}}, "decoding": {"max_tokens": 10}}


def run(root, server, budget, arm=ARM, **keys):
    return pretend_run(
        root, server, 100, arm, calls={"budget_usd": budget, "concurrency": 32}, **keys
    )


def test_calls_in_flight_cannot_pass_the_budget_even_at_their_longest(tmp_path):
    server = Pretend(lambda call: "word " * 9)
    with pytest.raises(BudgetReached, match=r"\$1.05.*paid \$1.00.*Raise calls.budget_usd"):
        run(tmp_path, server, 1.05)
    assert len(server.calls) == 10


def test_what_a_call_did_not_use_is_spent_on_others(tmp_path):
    with pytest.raises(BudgetReached):
        run(tmp_path, server := Pretend(), 1.01)
    assert len(server.calls) == 46


def test_the_run_resumes_once_the_budget_is_raised_and_not_before(tmp_path):
    server = Pretend()
    for _ in range(2):
        with pytest.raises(BudgetReached):
            run(tmp_path, server, 1.01)
        assert len(server.calls) == 46
    done = run(tmp_path, server, 2.2)
    assert len(server.calls) == 100
    assert sum(got.cost_usd for got in done) == pytest.approx(2)


def test_a_budget_of_nothing_still_replays_the_journal(tmp_path):
    run(tmp_path, Pretend(), None)
    assert len(run(tmp_path, Pretend(), 0)) == 100


def test_a_fresh_run_counts_against_the_same_budget(tmp_path):
    run(tmp_path, Pretend(), 2.5)
    with pytest.raises(BudgetReached):
        run(tmp_path, Pretend(), 2.5, since=1)


def test_another_study_has_its_own_budget(tmp_path):
    run(tmp_path, Pretend(), 2.5)
    assert len(run(tmp_path, Pretend(), 2.5, since=1, name="another")) == 100


def test_a_call_that_tests_the_server_is_counted_too(tmp_path):
    server = Pretend(lambda call: http(500) if call.text == "q99" else "yes")
    run(tmp_path, server, 9)
    assert len(server.answered) == 100
    with pytest.raises(BudgetReached, match=r"has paid \$2.00"):
        run(tmp_path, server, 1)


@pytest.mark.parametrize(
    ("arm", "said"),
    [
        ({"model": {"access": "official_direct"}}, "has no price"),
        ({"model": ARM["model"]}, "Set decoding.max_tokens"),
    ],
)
def test_a_budget_that_cannot_be_kept_is_refused(tmp_path, arm, said):
    with pytest.raises(InputError, match=said):
        run(tmp_path, server := Pretend(), 5, arm)
    assert not server.calls


def test_a_reply_with_no_usage_costs_the_most_that_it_can_have():
    [arm] = study_of(ARM).arms
    assert cost_of(arm, question(0), Completion(status="ok")) == most_cost(arm, question(0)) == 0.1


def test_a_corrected_price_reprices_the_journal_s_calls(tmp_path):
    run(tmp_path, Pretend(), None)
    dearer = ARM | {"model": {"price": {"output_per_million": 20_000}}}
    assert run(tmp_path, server := Pretend(), None, dearer)[0].cost_usd == 0.04
    assert not server.calls


def test_the_wait_for_the_budget_is_no_part_of_a_calls_latency(tmp_path):
    arm = {"model": {"price": {"output_per_million": 1000}}, "decoding": {"max_tokens": 1000}}
    server = Pretend(latency_s=2)
    done = pretend_run(tmp_path, server, 5, arm, calls={"budget_usd": 1.5})
    assert max(call.beside for call in server.calls) == 1
    assert [got.latency_s for got in done] == [2] * 5
