import msgspec
import pytest

from evenhand.core.errors import BudgetReached
from evenhand.core.records.calls import Usage
from evenhand.core.store import File
from evenhand.models.calls.budget import check_can_be_budgeted, cost_of, most_cost, planned_cost
from support import vendors
from support.calling import Pretend, pretend_run, question, study_of
from support.wire import parse

# In dollars a token, to keep the sums plain.
PLAIN = {"input_per_million": 10e6, "output_per_million": 100e6}
CACHED = PLAIN | {"cached_input_per_million": 1e6, "cache_write_per_million": 20e6}
BY_TOKEN = PLAIN | {"image_input_per_million": 20e6, "image_output_per_million": 1000e6}


def arm_of(price, decoding=None, **model):
    return study_of({"model": {"price": price, **model}, "decoding": decoding or {}}).arms[0]


def cost(name, body, price, **decoding):
    answer = parse(name, body, **decoding)
    files = tuple(File("a", "", "image/png", 1) for _ in answer.images)
    done = msgspec.structs.replace(answer.completion, files=files)
    return pytest.approx(cost_of(arm_of(price), question(0), done))


@pytest.mark.parametrize(
    ("name", "body", "written"),
    [
        ("openai", vendors.chat(), 100),
        ("responses", vendors.response(), 100),
        ("anthropic", vendors.claude(), 100),
        ("gemini", vendors.gemini(), 0),
    ],
)
def test_cached_input_has_its_own_prices(name, body, written):
    assert cost(name, body, CACHED) == 600 + 20 * written + 10 * (400 - written) + 5000
    assert cost(name, body, PLAIN) == 10_000 + 5000


def test_deepseek_names_its_cached_input_in_its_own_way():
    usage = {"prompt_tokens": 10, "prompt_cache_hit_tokens": 8, "completion_tokens": 0}
    assert cost("deepseek", vendors.chat() | {"usage": usage}, CACHED) == 28


def test_the_most_that_a_call_can_cost_allows_for_a_write_to_the_cache():
    assert most_cost(arm_of(CACHED), question(0)) == 2 * most_cost(arm_of(PLAIN), question(0))


def thinking_apart(thought):
    details = {"completion_tokens_details": {"reasoning_tokens": thought}}
    usage = {"prompt_tokens": 0, "completion_tokens": 5, "total_tokens": 5 + thought, **details}
    return vendors.chat() | {"usage": usage}


def test_reasoning_that_is_counted_beside_the_output_is_paid_for():
    assert parse("generic", thinking_apart(3)).completion.usage == Usage(0, 8, 3)
    assert cost("generic", thinking_apart(95), PLAIN) == 10_000


@pytest.mark.parametrize(("id", "concurrency"), [("grok-4.3", 32), ("unknown", 1)])
def test_thinking_past_the_token_limit_does_not_pass_the_budget(tmp_path, id, concurrency):
    server = Pretend(lambda call: thinking_apart(99_995))
    arm = {"model": {"id": id, "price": {"output_per_million": 1}}, "decoding": {"max_tokens": 5}}
    with pytest.raises(BudgetReached):
        pretend_run(
            tmp_path, server, 40, arm, calls={"budget_usd": 0.55, "concurrency": concurrency}
        )
    assert len(server.calls) == 5


@pytest.mark.parametrize(
    ("name", "body", "words"),
    [("gemini", vendors.gemini_image, 5000), ("images", vendors.gpt_image, 0)],
)
def test_an_image_is_paid_for_once_and_words_at_their_own_price(name, body, words):
    def at(price):
        return cost(name, body(), price, size="1024x1024")

    assert at(BY_TOKEN) == at(BY_TOKEN | {"per_image": 7}).expected == 5000 + words + 1_000_000
    assert at(PLAIN | {"per_image": 7}) == 3000 + words + 7
    assert at(PLAIN) == 3000 + words + 100_000
    assert at({"per_image": 7}) == 7


@pytest.mark.parametrize("rate", ["output_per_million", "image_output_per_million"])
def test_an_api_with_no_token_limit_is_budgeted_by_the_size_of_its_image(rate):
    arm = arm_of({rate: 30}, {"size": "1024x1024"}, provider="openai_images")
    check_can_be_budgeted(arm)
    assert most_cost(arm, question(0)) == planned_cost(arm, question(0), 1, False)
    assert most_cost(arm, question(0)) == pytest.approx(8192 * 30e-6)


def test_counts_that_a_server_did_not_give_are_not_written():
    plain = b'{"input_tokens":2,"output_tokens":null,"thinking_tokens":null}'
    assert msgspec.json.encode(Usage(1) + Usage(1)) == plain
    assert Usage(1) + Usage(cached_tokens=2) + Usage() == Usage(1, cached_tokens=2)
