# @package _global_
# An application as an arm: evenhand run +study=retrieval. It needs no key, and takes a minute
# or two. src/study/retrieval.py finds a passage of a handbook, and has SmolLM2 answer from it.
defaults:
  - override /arms: []          # the arms are below
  - override /judge: contains   # the application answers in sentences

name: retrieval                 # amendments are tracked per name
question: Should the handbook's assistant search by trigrams in place of whole words?  # heads the report
varies: [options]               # the arms may differ in the application's options, and in nothing else

samples:                        # docs/samples.md has more keys
  path: data/retrieval/questions.jsonl  # two questions on each passage
  source: the handbook and its questions were written by a model for this template  # for the report
  leakage: the tool library is made up, so no model has seen its handbook  # for the report

arms:                           # one function, with two settings
  words:                        # the baseline: what is in production
    model:                      # in place of a file in conf/model/
      provider: python          # or http, or command
      id: handbook-assistant    # its name in the report
      _target_: study.retrieval.answer  # called as answer(request, **options)
      options: {retriever: words}       # what the arms differ in
      watch: [data/retrieval/handbook.txt, conf/model/smollm2.yaml]  # an edit runs the arm again
  trigrams:                     # the candidate
    model:                      # as above, but for the retriever
      provider: python          # or http, or command
      id: handbook-assistant    # its name in the report
      _target_: study.retrieval.answer  # its module is watched too
      options: {retriever: trigrams}    # what the arms differ in
      watch: [data/retrieval/handbook.txt, conf/model/smollm2.yaml]  # an edit runs the arm again
decoding:                       # over conf/decoding/greedy.yaml; the function gets it as request.decoding
  max_tokens: 24                # a short sentence

metric:                         # how scores become a verdict
  margin: 0.1                   # a loss of under 10 points would not matter
  blind_spots: A reply that copies the whole passage holds the reference, and so counts as right.  # for the report
secondary:                      # guardrails, which the candidate must be shown to meet
  slow: {measure: latency, max_ratio: 1.25}  # on average, at most a quarter slower
  broken: {measure: failures, margin: 0.1}   # under 10 points more failures
calls:                          # changing these runs nothing again
  concurrency: 1                # the model takes one call at a time, and a wait would count as latency
