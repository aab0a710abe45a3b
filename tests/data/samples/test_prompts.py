from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from evenhand.core.errors import InputError
from evenhand.core.records.messages import Message
from evenhand.core.records.samples import Sample
from evenhand.core.store import File
from evenhand.data.samples.prompts import load_template

PLAIN = load_template(Path(__file__).parents[3] / "conf/prompts", "plain", None)
FEW_SHOT = """\
{# One example.
--- user ---
#}

--- system ---
Be brief.

--- user ---
2 + 2?
--- assistant ---
4
--- user ---
{{ prompt }}
"""
OPENING = (Message("system", "Be brief."), Message("user", "2 + 2?"), Message("assistant", "4"))
CHAT = (Message("user", "Hi {{ x }}"), Message("assistant", "Hello"), Message("user", "Bye\n"))


@pytest.fixture
def load(tmp_path):
    def load(main, **others):
        for name, text in {"main": main, **others}.items():
            (tmp_path / f"{name}.j2").write_bytes(text.encode("utf-8", "surrogateescape"))
        return load_template(tmp_path, "main", "system" if "system" in others else None)

    return load


@given(st.lists(st.sampled_from(["\n--- system ---\n", "{{ 1 }}", "\r\n", " ", "<&"]) | st.text()))
def test_plain_sends_any_prompt_exactly_as_it_is(parts):
    assert PLAIN.render(Sample("a", "".join(parts))) == (Message("user", "".join(parts)),)


def test_marker_lines_split_a_file_into_turns(load):
    template = load(FEW_SHOT)
    assert template.render(Sample("a", "3 + 3?")) == (*OPENING, Message("user", "3 + 3?"))
    assert template.fixed_text == "Be brief.\n2 + 2?\n4"


def test_a_file_saved_on_windows_is_the_same_template(load):
    windows, clean = load("\ufeff" + FEW_SHOT.replace("\n", "\r\n")), load(FEW_SHOT)
    assert windows.render(Sample("a", "b")) == clean.render(Sample("a", "b"))
    assert windows.sha256 == clean.sha256 != load(FEW_SHOT.replace("4", "5")).sha256


def test_other_rules_are_text_and_blank_lines_at_the_edges_are_not(load):
    [message] = load(" \n--- document ---\n{{ prompt }}\n  \n").render(Sample("a", "b"))
    assert message.content == "--- document ---\nb"


def test_the_system_file_leads_one_system_message_and_has_its_own_hash(load):
    template = load(FEW_SHOT, system="You know {{ topic }}.\n")
    first = template.render(Sample("a", "b", columns={"topic": "sums"}))[0]
    assert first == Message("system", "You know sums.\n\nBe brief.")
    assert (template.sha256, load(FEW_SHOT).system_sha256) == (load(FEW_SHOT).sha256, None)
    assert template.system_sha256 != load(FEW_SHOT, system="Other.").system_sha256


def test_includes_bring_their_turns_columns_and_text(load):
    main = (
        '{% include "shots.j2" %}\n--- user ---\n{{ prompt }}\n'
        '{% for c in choices %}\n- {% include "item.j2" %};\n{% endfor %}\nPick.'
    )
    shots = FEW_SHOT.rpartition("--- user")[0]
    template = load(main, shots=shots, item="{{ c }} {{ unit }}\n")
    sample = Sample("a", "Which?", columns={"choices": [1, 2], "unit": "kg"})
    assert template.render(sample) == (*OPENING, Message("user", "Which?\n- 1 kg;\n- 2 kg;\nPick."))
    assert template.columns == {"choices", "unit"}
    assert template.sha256 != load(main, item="{{ c }}").sha256


def test_a_list_is_shown_as_json_and_a_raw_marker_as_text(load):
    template = load("{{ a }} {{ a | tojson }}\n{% raw %}\n--- user ---\n{% endraw %}")
    [message] = template.render(Sample("a", columns={"a": ["é<"]}))
    assert message.content.split() == ['["é<"]', '["é<"]', "---", "user", "---"]


def test_a_conversation_follows_the_examples_unchanged(load):
    assert load(FEW_SHOT).render(Sample("a", messages=CHAT)) == (*OPENING, *CHAT)
    history = Sample("a", "Next?", messages=CHAT[:2])
    assert load("Q: {{ prompt }}").render(history) == (*CHAT[:2], Message("user", "Q: Next?"))


def test_images_go_on_the_last_user_turn(load):
    image, mask = File("a.png", "0", "image/png", 1), File("a.json", "1", "application/json", 1)
    sample = Sample("a", "b", files=(image, mask))
    assert [m.files for m in load(FEW_SHOT).render(sample)] == [(), (), (), (image,)]
    assert PLAIN.render(sample, attach=False)[-1].files == ()


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"main": "{{ reference }}"}, "reads the reference"),
        ({"main": 'a {% include "b.j2" %}', "b": "{{ reference }}"}, "reads the reference"),
        ({"main": "Hello\n--- user ---\nb"}, "above the first marker"),
        ({"main": "--- user ---\na\n--- assistant ---\nb"}, "must end on a user turn"),
        ({"main": "--- user ---\na\n--- system ---\nb\n--- user ---\nc"}, "system turn first"),
        ({"main": "--- user ---\na\n--- asistant ---\nb"}, "Did you mean --- assistant"),
        ({"main": "{# nothing #}"}, "must end on a user turn"),
        ({"main": "a", "system": "--- user ---\nb"}, "has other turns"),
        ({"main": "a\n{{ prompt }"}, r'main.j2, at "{{ prompt }"'),
        ({"main": "{{ a | random }}"}, "No filter named 'random'"),
        ({"main": '{% include "main.j2" %}'}, "includes itself"),
        ({"main": 'a {% include "main.j2" %}'}, "in a circle"),
        ({"main": "{% include name %}"}, "computed name"),
        ({"main": 'a {% include "b.j2" %}', "b": "--- user ---"}, "line of its own"),
        ({"main": '{% include "mian" %}'}, 'no template "mian".*Did you mean "main"'),
        ({"main": "caf\udce9"}, "not UTF-8"),
    ],
)
def test_a_faulty_template_is_refused_on_loading(load, files, message):
    with pytest.raises(InputError, match=message):
        load(**files)


@pytest.mark.parametrize(
    ("source", "sample", "message"),
    [
        ("{{ prompt }}", Sample("q7", columns={"question": "a"}), 'q7": it has no "prompt".*quest'),
        ("{{ hint }}", Sample("a", columns={"hint": None}), "is null"),
        ("{{ prompt.__class__ }}", Sample("a", "b"), "unsafe"),
        ("Think. {{ prompt }}", Sample("a", messages=CHAT), "last turn would be lost"),
        ("{{ prompt }}", Sample("a", messages=CHAT[:2]), "nothing is asked"),
        ("Sum it up.", Sample("a", files=(File("a.pdf", "0", "application/pdf", 1),)), "never see"),
    ],
)
def test_a_sample_that_does_not_fit_is_named(load, source, sample, message):
    with pytest.raises(InputError, match=message):
        load(source).render(sample)
