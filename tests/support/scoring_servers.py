"""A toy language model behind llama.cpp's and vLLM's requests for log-probabilities."""

import math
import random

from aiohttp import web

START, END = 0, 1
PIECES = ["<s>", "</s>", *"abcdefghijklmnopqrstuvwxyzABCDQ0123456789 .:?\né", ": ", " a", "ab"]
LONGEST_FIRST = sorted(PIECES, key=len, reverse=True)
WINDOW = 200


def tokens_of(text):
    tokens = []
    while text:
        piece = next((one for one in LONGEST_FIRST if text.startswith(one)), None)
        tokens.append(PIECES.index(piece or "?"))
        text = text[len(piece or "?") :]
    return tokens


def after(tokens):
    """Each token's log-probability, which rests on all that came before."""
    draw = random.Random(str(list(tokens)))
    logits = [draw.gauss(0, 3) for _ in PIECES]
    total = math.log(sum(map(math.exp, logits)))
    return [one - total for one in logits]


def logprob_of(tokens, given):
    return sum(after(tokens[:end])[tokens[end]] for end in range(given, len(tokens)))


def script(before=(), behind=()):
    """Answers as either server. Its tokenizer puts `before` and `behind` around a text."""

    def answer(call):
        body = call.body
        if call.path == "/tokenize":
            tokens = tokens_of(body.get("content", body.get("prompt")))
            special = body.get("add_special", body.get("add_special_tokens"))
            return {"tokens": [*before, *tokens, *behind] if special else tokens}
        if len(prompt := body["prompt"]) >= WINDOW:
            error = {"message": "too much", "type": "exceed_context_size_error"}
            return web.json_response({"error": error}, status=400)
        logprobs = _echo(prompt) if body.get("echo") else _one_token(body)
        usage = {"prompt_tokens": len(prompt)}
        return {"model": "toy", "choices": [{"logprobs": logprobs}], "usage": usage}

    return answer


def _echo(prompt):
    each = (after(prompt[:end])[prompt[end]] for end in range(1, len(prompt)))
    return {"token_logprobs": [None, *each]}


def _one_token(body):
    each = [{"id": at, "logprob": one} for at, one in enumerate(after(body["prompt"]))]
    listed = sorted(each, key=lambda one: -one["logprob"])[: body["logprobs"]]
    token = body["logit_bias"][0][0] if body.get("logit_bias") else listed[0]["id"]
    # It stands for a token that ends inside a character.
    return None if PIECES[token] == "é" else {"content": [each[token] | {"top_logprobs": listed}]}
