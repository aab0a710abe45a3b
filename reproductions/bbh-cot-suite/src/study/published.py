"""Plays the authors' outputs. A `recorded` arm plays one file, and they have one for each task."""

import json
import re
from functools import cache
from pathlib import Path
from typing import Any

from evenhand.config.samples import Source
from evenhand.data.tables.fetch import local_path

FOLDER = (
    "https://raw.githubusercontent.com/suzgunmirac/BIG-Bench-Hard/"
    "9ee07bd481feebf959a6b59d61ea57bdcf30964d/code-davinci-002-outputs"
)
HASHES = {
    "direct": {
        "snarks": "fd30e029c34941f66ba928db4ec1aabe9fe06abd6a589c3145ebb7119674c6fb",
        "word_sorting": "acb8d62ecabc2dbb13cb4748ccf92528b31cb33899461dd55058dd5554d3849e",
    },
    "cot": {
        "snarks": "bac799bad3141f34a0270ccd855e48eac1e19418bc7fc6a4189f2b9011775220",
        "word_sorting": "19857524c73b633e5954056c3c7f283ba83ded28ab3f1fd6ae7f1bf86ad0a46b",
    },
}


def answer(request: Any, kind: str) -> str:
    return _outputs(kind)[_question(request.prompt)]


def _question(prompt: str) -> str:
    """The last of a prompt's questions. Those before it are worked examples."""
    return re.findall(r"(?s).*\nQ: (.*)\nA:", prompt)[0]


@cache
def _outputs(kind: str) -> dict[str, str]:
    outputs = {}
    for task, sha256 in HASHES[kind].items():
        url = f"{FOLDER}/code-davinci-002-{kind}/{task}_few_shot_template_0-255000.json"
        path = local_path(Source(url=url, sha256=sha256), Path())
        for row in json.loads(path.read_bytes())["outputs"]:
            outputs[_question(row["input"])] = row["prediction"]
    return outputs
