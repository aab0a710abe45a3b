# Composed from conf/ by `evenhand run`. Edit conf/, since this file is written anew.
name: one-word-answers              # amendments are tracked per name, so a new name starts afresh
question: Do worked examples help a small model to give one-word answers?  # heads the report
mode: model_only                    # or end_to_end, where resizing and the like count against an arm
varies: [prompt]                    # all that arms may differ in: model, route, options, system, prompt, decoding.KEY, ...
unaligned: []                       # {arm, item, note} for each thing that could not be made equal
samples:                            # docs/samples.md has more keys
  path: data/samples.jsonl          # JSON Lines, JSON, CSV, TSV, xlsx, Parquet, or a folder
  columns: {}                       # where the file has other names: {prompt: question, reference: answer}
  extract: null                     # a regex that takes the reference out of a longer text
  limit: null                       # a seeded draw of this many
  store: dvc                        # or git. DVC keeps samples that git does not track already
  source: data/samples.jsonl was written by a model for this template  # where the samples come from, for the report
  leakage: data/samples.jsonl is newer than SmolLM2's training data  # whether a model may have seen them, for the report
tasks: {}                           # in place of samples, a suite: {sums: {samples: {path: ...}, judge: number}}
arms:                               # each holds only what differs from the keys here
  zero-shot:
    prompt: zero-shot               # conf/prompts/zero-shot.j2
  few-shot:
    prompt: few-shot                # conf/prompts/few-shot.j2
grid: null                          # in place of arms, every combination: {system: [a, b], model: [x, y]}
checkpoints: null                   # in place of arms, one for each checkpoint in a folder or list
prompt: plain                       # conf/prompts/plain.j2, over the sample's columns
system: null                        # another file there, sent as the system message
strategy:                           # how an answer is reached
  name: single                      # or likelihood, vote, conversation, self_critique, best_of_n, reask, agent, ...
extract: null                       # a regex that takes the answer out of an output
extract_match: last                 # or first, for a model that writes on after its answer
secondary:                          # more measures, and guardrails: {speed: {measure: latency, max_ratio: 1.2}}
  lenient:
    judge: contains                 # the reference stands anywhere in the answer
controls:                           # replies that the judge must accept or reject before any call
  waive: {}                         # a kind that it need not reject, and why: {rows_swapped: order is free}
metric:                             # how scores become a verdict
  aggregate: mean                   # or median, win_rate, pass_at_k, pass_all_k, bleu, chrf, macro_f1
  k: null                           # of pass_at_k and pass_all_k
  margin: null                      # a difference too small to matter, such as 0.05; allows "equivalent"
  stop_early: false                 # stop at the first of a few planned looks that decides
  breakdown: []                     # columns to split the scores by, as exploration
  blind_spots: An exact match counts a right answer inside a sentence as wrong.  # what the judge cannot see, for the report
failures:                           # what is not an answer
  max_retries: 2                    # after a server error or a timeout
  truncated: invalid_output         # or score: an output that hit the token limit
  unparsable: invalid_output        # or wrong: an output that holds no answer
  thinking_only: invalid_output     # or score: read the answer from the thinking
  refusals: builtin                 # the check for refusals in prose; a function's dotted path, or null
calls:                              # changing these runs nothing again
  concurrency: 8                    # for each endpoint
  timeout_s: 600                    # for one whole reply
  judge_timeout_s: 60               # for a judge's code, on one reply
  requests_per_minute: null         # for each endpoint
  budget_usd: null                  # stop before this study has paid more
model:
  provider: embedded                # llama.cpp, inside the evenhand process
  id: HuggingFaceTB/SmolLM2-135M-Instruct  # a hub repo, or the path of a GGUF file
  revision: 12fd25f77366fa6b3b4b768ec3050bf629380bac  # the repo's commit
  quantisation: F16                 # what its safetensors become: F16, Q8_0 or Q4_0
  family: smollm                    # to notice a judge from the same family
  doc_url: https://huggingface.co/HuggingFaceTB/SmolLM2-135M-Instruct  # recorded in the protocol
decoding:
  temperature: 0                    # no randomness
  top_p: null                       # the server's own
  max_tokens: 256                   # for thinking and answer together
  seed: 0                           # each repeat adds 1
  think: null                       # false, true or a level such as low, for a model that can think
  repeats: 1                        # calls for each sample
judge:
  name: exact                       # a built-in judge; see docs/judges.md
  ignore_case: true                 # "lima" is "Lima"
  ignore_full_stop: true            # "Lima." is "Lima"
executor:
  name: local                       # generate and score in this process
effective:                          # worked out from the rest, for dvc.yaml
  arms: [zero-shot, few-shot]       # one generate stage for each
  samples: data/samples.jsonl       # watched for changes
  watched: []                       # all else that the study reads from outside data/ and src/study/
  after: conf                       # what orders the watch stages before freeze
  outside_stamp: null               # changes with any file that is read from outside data/
  keys_digest: 02a561669ab0e628     # changes with any key that decides what is frozen
  recheck: []                       # a stage that runs every time, if a source can change unseen by DVC
  probed: out/probe                 # what orders that stage, or else probe, before smoke
  files:                            # the files that are named above, and a hash of all that the judge reads
    judge/contains:
      name: contains
      ignore_case: true
      ignore_marks: false
      split_reference: null
    judge: da1729cd11c4660d
  conf: [arms/few-shot.yaml, arms/zero-shot.yaml, config.yaml, decoding/greedy.yaml, executor/local.yaml, executor/ray.yaml, judge/contains.yaml, judge/one-word.yaml, model/smollm2.yaml, secondary/one-word.yaml]  # the files of conf/ that this was composed from
  conf_digest: abd8622be06c7ebf     # stops `dvc repro` once one of those has changed
