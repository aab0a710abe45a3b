"""Scripted agents in each wire format, and a study of them that runs inside the test's process."""

import json

from evenhand.config.study import Study
from evenhand.core.files import read_lines
from evenhand.core.records.results import Result
from evenhand.core.workspace import Workspace
from evenhand.repo.dvc.stage import run_stage
from support import wire
from support.scripted import chat_reply

FORMATS = ("openai", "ollama", "anthropic", "gemini")


def read(path):
    return "read_file", {"path": str(path)}


def write(path, text):
    return "write_file", {"path": str(path), "text": text}


def copier(results):
    """Copies note.txt to answer.txt."""
    if not results:
        return [read("note.txt")]
    return [write("answer.txt", results[0])] if len(results) == 1 else "Done."


def agent(policy, format="openai", counts_tools=True):
    """A script. `policy` takes the tool results so far, and gives calls or an answer."""

    def script(call):
        body = call.body
        counted = body if counts_tools else body["messages"]
        tokens = len(json.dumps(counted)) // 4
        move = policy(results_in(body, format))
        return _REPLIES[format](call, move if isinstance(move, str) else "", _calls(move), tokens)

    return script


def _calls(move):
    return [] if isinstance(move, str) else [(f"c{n}", *call) for n, call in enumerate(move)]


def results_in(body, format="openai"):
    if format == "gemini":
        parts = [part for turn in body["contents"] for part in turn["parts"]]
        given = [one["functionResponse"]["response"] for one in parts if "functionResponse" in one]
        return [one.get("output") or one["error"] for one in given]
    turns = body["messages"]
    if format == "anthropic":
        blocks = [block for turn in turns for block in turn["content"]]
        return [block["content"] for block in blocks if block["type"] == "tool_result"]
    if format == "json":
        texts = [turn["content"] for turn in turns]
        return [text.partition(" returned: ")[2] for text in texts if " returned: " in text]
    return [turn["content"] for turn in turns if turn["role"] == "tool"]


def _openai(call, text, calls, tokens):
    made = [
        {"id": id, "function": {"name": name, "arguments": json.dumps(arguments)}}
        for id, name, arguments in calls
    ]
    reply = chat_reply(call, text or None, "tool_calls" if calls else "stop", tool_calls=made)
    return reply | {"usage": {"prompt_tokens": tokens, "completion_tokens": 9}}


def _json(call, text, calls, tokens):
    action = {"tool": calls[0][1], "arguments": calls[0][2]} if calls else {"answer": text}
    return _openai(call, json.dumps(action), [], tokens)


def _ollama(_, text, calls, tokens):
    made = [{"function": {"name": name, "arguments": arguments}} for _, name, arguments in calls]
    return wire.ollama("stop", text, tool_calls=made) | {
        "prompt_eval_count": tokens,
        "eval_count": 9,
    }


def _anthropic(_, text, calls, tokens):
    thought = {"type": "thinking", "thinking": "Hm.", "signature": "signed"}
    uses = [{"type": "tool_use", "id": id, "name": name, "input": a} for id, name, a in calls]
    blocks = uses or [{"type": "text", "text": text}]
    reply = wire.anthropic("tool_use" if calls else "end_turn", thought, *blocks)
    return reply | {"usage": {"input_tokens": tokens, "output_tokens": 9}}


def _gemini(_, text, calls, tokens):
    parts = [
        {"functionCall": {"name": name, "args": arguments}, "thoughtSignature": "signed"}
        for _, name, arguments in calls
    ]
    usage = {"promptTokenCount": tokens, "candidatesTokenCount": 9}
    return wire.gemini("STOP", *(parts or [{"text": text}])) | {"usageMetadata": usage}


_REPLIES = {
    "openai": _openai,
    "json": _json,
    "ollama": _ollama,
    "anthropic": _anthropic,
    "gemini": _gemini,
}


class Agents:
    """`n` samples, whose folder holds `files`. Each arm is given by what it changes."""

    def __init__(self, root, url="http://127.0.0.1:9", files=None, arms=None, n=1, **keys):
        self.workspace = Workspace(root)
        self.workspace.templates.mkdir(parents=True, exist_ok=True)
        (self.workspace.templates / "plain.j2").write_text("{{ prompt }}", encoding="utf-8")
        for name, data in (files or {"note.txt": b"Lima"}).items():
            (root / "given" / name).parent.mkdir(parents=True, exist_ok=True)
            (root / "given" / name).write_bytes(data)
        rows = [
            {"sample_id": f"s{i}", "prompt": f"Task {i}", "files": keys.get("names", "given")}
            for i in range(n)
        ]
        keys.pop("names", None)
        (root / "s.jsonl").write_text("\n".join(map(json.dumps, rows)), encoding="utf-8")
        shared = {
            "model": {"provider": "openai", "id": "m", "base_url": url} | keys.pop("model", {}),
            "decoding": {"max_tokens": 99} | keys.pop("decoding", {}),
            "strategy": {"name": "agent"} | keys.pop("strategy", {}),
        }
        whole = [
            {"name": name} | {key: shared[key] | own.get(key, {}) for key in shared}
            for name, own in (arms or {"a": {}}).items()
        ]
        judge = {"name": "regex", "pattern": "Done"}
        self.study = Study(name="t", samples={"path": "s.jsonl"}, arms=whole, judge=judge, **keys)

    def run(self, *stages):
        for stage in stages:
            run_stage(self.workspace, self.study, *stage.split())
        return self

    def results(self, arm="a"):
        self.run("freeze", f"generate {arm}")
        return list(read_lines(self.workspace.results(arm), Result))

    def left(self, result, arm="a"):
        store = self.workspace.arm_store(arm)
        return {file.name: store.read(file) for file in result.files}


def pdf(text):
    """A whole one-page PDF, all in ASCII."""
    stream = f"BT /F1 12 Tf 20 50 Td ({text}) Tj ET"
    objects = [
        "<</Type/Catalog/Pages 2 0 R>>",
        "<</Type/Pages/Kids[3 0 R]/Count 1>>",
        "<</Type/Page/Parent 2 0 R/MediaBox[0 0 200 99]/Contents 4 0 R/Resources"
        "<</Font<</F1<</Type/Font/Subtype/Type1/BaseFont/Helvetica>>>>>>>>",
        f"<</Length {len(stream)}>>\nstream\n{stream}\nendstream",
    ]
    body, table = "%PDF-1.4\n", "xref\n0 5\n0000000000 65535 f \n"
    for number, one in enumerate(objects, 1):
        table += f"{len(body):010} 00000 n \n"
        body += f"{number} 0 obj\n{one}\nendobj\n"
    return f"{body}{table}trailer\n<</Size 5/Root 1 0 R>>\nstartxref\n{len(body)}\n%%EOF\n".encode()
