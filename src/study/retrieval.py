"""A small retrieval application, which stands in for yours: find a passage, then ask a model.

evenhand only calls `answer`. The study is conf/study/retrieval.yaml.
"""

import math
import os
import re
import subprocess
import sys
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from threading import Lock
from typing import Any

PASSAGES = Path("data/retrieval/handbook.txt").read_text(encoding="utf-8").strip().split("\n\n")


def words(text: str) -> set[str]:
    return set(re.findall(r"\w+", text.lower()))


def trigrams(text: str) -> set[str]:
    """Runs of three letters, which "renew" shares with "renewals"."""
    return {f" {word} "[at : at + 3] for word in words(text) for at in range(len(word))}


class Retriever:
    def __init__(self, terms_of: Callable[[str], set[str]]) -> None:
        self._terms_of = terms_of
        self._index = {passage: terms_of(passage) for passage in PASSAGES}
        counts = Counter(term for terms in self._index.values() for term in terms)
        self._rarity = {term: math.log(len(PASSAGES) / count) for term, count in counts.items()}

    def best(self, question: str) -> str:
        """The passage that shares the most with the question, where rare terms count for more."""
        asked = self._terms_of(question)

        def score(passage: str) -> float:
            return math.fsum(self._rarity[term] for term in asked & self._index[passage])

        return max(PASSAGES, key=score)


def start_model() -> Any:
    """SmolLM2 on llama.cpp, from the file that the embedded engine uses."""
    os.environ.setdefault("GOMP_SPINCOUNT", "1000")  # or it is slow beside any other work
    import xllamacpp

    command = [sys.executable, "-m", "evenhand", "gguf", "model=smollm2"]
    params = xllamacpp.CommonParams()
    params.model.path = subprocess.check_output(command, encoding="utf-8").strip()
    params.hostnames, params.port, params.api_keys = ["127.0.0.1"], 0, [os.urandom(16).hex()]
    params.n_parallel, params.n_ctx, params.ui, params.verbosity = 1, 512, False, 0
    return xllamacpp.Server(params)


# Made on import, which is not timed, so that the first call is no slower than the rest.
RETRIEVERS = {"words": Retriever(words), "trigrams": Retriever(trigrams)}
MODEL, ONE_AT_A_TIME = start_model(), Lock()


def answer(request: Any, retriever: str) -> dict[str, Any]:
    passage = RETRIEVERS[retriever].best(request.prompt)
    asked = f"{passage}\n\nAnswer briefly from the text above. {request.prompt}"
    # With a cache, the arm that comes second would be quicker wherever both find one passage.
    body = {"messages": [{"role": "user", "content": asked}], "cache_prompt": False}
    with ONE_AT_A_TIME:
        reply = MODEL.handle_chat_completions(body | request.decoding)
    text = reply["choices"][0]["message"]["content"]
    return {"output": text, "usage": reply["usage"], "passage": passage}
