# The study. Any key can be overridden: evenhand run model=ollama samples.limit=40
defaults:
  - _self_
  - model: smollm2              # conf/model/: for every arm that names none
  - decoding: greedy            # conf/decoding/: temperature, max_tokens, seed, repeats, ...
  - judge: one-word             # conf/judge/
  - optional secondary: ${judge}  # conf/secondary/: measures that go with that judge, if it has any
  - arms: [zero-shot, few-shot] # conf/arms/: the first is the baseline
  - tasks: []                   # conf/tasks/: a suite, in place of `samples`
  - executor: local             # conf/executor/: local, or ray for a cluster

name: one-word-answers          # amendments are tracked per name, so a new name starts afresh
# home: studies/${name}         # a folder for its pipeline, lock and outputs; give each study one
question: Do worked examples help a small model to give one-word answers?  # heads the report
mode: model_only                # or end_to_end, where resizing and the like count against an arm
varies: [prompt]                # all that arms may differ in: model, route, options, system, prompt, decoding.KEY, ...
unaligned: []                   # {arm, item, note} for each thing that could not be made equal

samples:                        # docs/samples.md has more keys
  path: data/samples.jsonl      # JSON Lines, JSON, CSV, TSV, xlsx, Parquet, or a folder
  columns: {}                   # where the file has other names: {prompt: question, reference: answer}
  extract: null                 # a regex that takes the reference out of a longer text
  limit: null                   # a seeded draw of this many
  # where: {split: dev}         # only the rows with these values
  # holdout: 0.5                # a part that is set aside for `run --confirm`
  store: dvc                    # or git. DVC keeps samples that git does not track already
  source: data/samples.jsonl was written by a model for this template  # where the samples come from, for the report
  leakage: data/samples.jsonl is newer than SmolLM2's training data  # whether a model may have seen them, for the report
tasks: {}                       # in place of samples, a suite: {sums: {samples: {path: ...}, judge: number}}

arms: {}                        # each holds only what differs from the keys here
grid: null                      # in place of arms, every combination: {system: [a, b], model: [x, y]}
checkpoints: null               # in place of arms, one for each checkpoint in a folder or list
# replicates: {prompt: [a, b, c]}                 # versions that all arms share, such as wordings
# shots: {path: data/train.jsonl, k: 5, seed: 0}  # worked examples, drawn for each sample
prompt: plain                   # conf/prompts/plain.j2, over the sample's columns
system: null                    # another file there, sent as the system message
strategy:                       # how an answer is reached
  name: single                  # or likelihood, vote, conversation, self_critique, best_of_n, reask, agent, ...
extract: null                   # a regex that takes the answer out of an output
extract_match: last             # or first, for a model that writes on after its answer
secondary: {}                   # more measures, and guardrails: {speed: {measure: latency, max_ratio: 1.2}}

controls:                       # replies that the judge must accept or reject before any call
  waive: {}                     # a kind that it need not reject, and why: {rows_swapped: order is free}
metric:                         # how scores become a verdict
  aggregate: mean               # or median, win_rate, pass_at_k, pass_all_k, bleu, chrf, macro_f1
  k: null                       # of pass_at_k and pass_all_k
  margin: null                  # a difference too small to matter, such as 0.05; allows "equivalent"
  stop_early: false             # stop at the first of a few planned looks that decides
  breakdown: []                 # columns to split the scores by, as exploration
  blind_spots: An exact match counts a right answer inside a sentence as wrong.  # what the judge cannot see, for the report
failures:                       # what is not an answer
  max_retries: 2                # after a server error or a timeout
  truncated: invalid_output     # or score: an output that hit the token limit
  unparsable: invalid_output    # or wrong: an output that holds no answer
  thinking_only: invalid_output # or score: read the answer from the thinking
  refusals: builtin             # the check for refusals in prose; a function's dotted path, or null
calls:                          # changing these runs nothing again
  concurrency: 8                # for each endpoint
  timeout_s: 600                # for one whole reply
  judge_timeout_s: 60           # for a judge's code, on one reply
  requests_per_minute: null     # for each endpoint
  budget_usd: null              # stop before this study has paid more
# own_keys: [train]             # top-level keys that are yours, for your own stages

effective: ${evenhand.effective:}  # worked out from the rest, for dvc.yaml
