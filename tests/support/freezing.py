"""Freezes a study that a test gives as keys, with no DVC and no call."""

from evenhand.config.validation import study_of
from evenhand.core.files import read_lines
from evenhand.core.records.samples import Prompt
from evenhand.core.workspace import Workspace
from evenhand.engine.freeze import freeze
from support.comparing import write_rows


class Freezer:
    def __init__(self, root, server, samples):
        self.root, self.workspace = root, Workspace(root)
        self.model = {"provider": "openai", "id": "m", "base_url": f"{server.url}/v1"}
        self.rows("samples", samples)
        self.templates(plain="{{ prompt }}")

    def rows(self, name, rows):
        write_rows(self.root / f"{name}.jsonl", rows)

    def templates(self, **texts):
        self.workspace.templates.mkdir(parents=True, exist_ok=True)
        for name, text in texts.items():
            (self.workspace.templates / f"{name}.j2").write_text(text, encoding="utf-8")

    def study(self, samples=None, **keys):
        params = {
            "name": "frozen",
            "samples": {"path": "samples.jsonl", **(samples or {})},
            "arms": {"a": {}},
            "model": self.model,
            "decoding": {"temperature": 0},
            "judge": {"name": "exact"},
        }
        return study_of(params | keys, self.root, None)

    def __call__(self, **keys):
        return freeze(self.workspace, self.study(**keys))

    def codes(self, **keys):
        return [one.code for one in self(**keys).findings]

    def sent(self, arm="a"):
        """The text of each message, for each sample."""
        prompts = read_lines(self.workspace.prompts(arm), Prompt)
        return [[turn.content for turn in prompt.messages] for prompt in prompts]
