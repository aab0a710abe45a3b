"""The answer field of a JSON reply is found, however loosely the JSON is written."""

import pytest

from evenhand.judges.reading.json_answer import answer_field


@pytest.mark.parametrize(
    ("text", "field"),
    [
        ('{"answer": "B", "reasoning": "At first the answer is A."}', "B"),
        ('Here it is:\n```json\n{"steps": ["1", {"answer": 2}], "Answer": 3.50}\n```', "3.50"),
        ('{"why": "so \\(x\\)\nis "half" of it", "answer": "\\frac{1}{2}"}', "\\frac{1}{2}"),
        ('{"answer": "2 \\\\times 3\\n\\u4e2d"}', "2 \\times 3\n中"),
        ("{'why': 'it's so', 'answer': 'C',}", "C"),
        ('{"answer": 4, "final_answer": 1,200}', "1,200"),
        ('{"work": {"answer": 1}, "answer": ["A", "C"]}', "A, C"),
        ('{"output": {"answer": true}}', "true"),
        ('{"answer": "A", "answer": "B"}', "A or B"),
        ('{"answer": null, "why": "maybe 7"}', ""),
        ('{"answer": "7", "why": "it was cut o', "7"),
        ('{"why": "7", "answer": "1', None),
        ('{"answer": "A"}\n{"answer": "B"}', None),
        ('{"answer": "A"}\nWait, it is B.', None),
        ('{"city": "Oslo"}', None),
        ("The answer is \\boxed{4}.", None),
    ],
)
def test_the_answer_field_is_read(text: str, field: str | None) -> None:
    assert answer_field(text) == field
