"""Answers sums in the form that is asked for, as a served model or as a study's own application."""

import random
import re

SKILLS = {"old": 0.2, "draft": 0.6, "new": 0.93}


def answer(model, text, seed=0, has_tools=False):
    """Answer the last sum in the text. `Tell` spoils a few answers, and `Carefully` helps."""
    n = int(re.findall(r"(\d+) \+ 100", text)[-1])
    draw = random.Random(f"{n} {model} {seed}")
    skill = SKILLS["new" if "Carefully" in text else model]
    total = n + 100 + (draw.random() > skill or ("Tell" in text and n % 13 == 0))
    lead = "It is " if draw.random() < 0.3 else ""
    if "No hurry" in text and "Go on" not in text:
        return {"output": "One moment."}
    if has_tools:
        return {"output": lead, "tool_calls": [{"name": "enter", "arguments": {"total": total}}]}
    return {"output": f"total = {total}" if "In code" in text else f"{lead}{total}"}


def _application(model, request):
    text = " ".join(turn["content"] or "" for turn in request.messages)
    return answer(model, text, request.decoding["seed"], bool(request.get("tools")))


def old(request):
    return _application("old", request)


def draft(request):
    return _application("draft", request)


def new(request):
    return _application("new", request)
