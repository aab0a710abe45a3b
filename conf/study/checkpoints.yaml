# @package _global_
# One model at three precisions: evenhand run +study=checkpoints. See docs/studies.md.
name: quantised-checkpoints     # amendments are tracked per name
question: Does a small model give more right answers with more bits to a weight?  # heads the report
varies: [quantisation]          # for the checkpoints of a training run, [model]

# The first is the baseline. For a training run, name its folder: `checkpoints: runs/sft`.
checkpoints:                    # `step` is the place on the curve: here, the bits to a weight
  - {quantisation: Q4_0, step: 4}
  - {quantisation: Q8_0, step: 8}
  - {quantisation: F16, step: 16}

prompt: few-shot                # conf/prompts/few-shot.j2, for every checkpoint
samples:
  path: data/samples.jsonl      # the one-word questions of the default study
  limit: 30                     # a seeded draw; null takes all 120
  training_data: []             # files and folders to search for copies of the samples
  source: data/samples.jsonl was written by a model for this template  # for the report
  leakage: data/samples.jsonl is newer than SmolLM2's training data    # for the report
decoding:
  max_tokens: 24                # room for a sentence, where one word is asked for
failures:
  truncated: score              # a longer reply is no one-word answer, so it counts as wrong
metric:
  blind_spots: An exact match counts a right answer inside a sentence as wrong.  # for the report
