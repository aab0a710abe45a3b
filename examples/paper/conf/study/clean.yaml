# @package _global_
defaults:
  - override /judge: label
  - override /arms: []

name: clean
home: studies/${name}
question: Do runs of letters tell a word's language better than single letters?
samples:
  path: data/prepared/clean.csv
  source: Common words in three languages, written by a model for this example
  leakage: The test words are kept out of training
arms:
  letters:
    model:
      provider: python
      id: letters
      _target_: study.guess.answer
      options: {weights: models/letters.json}
      watch: [models/letters.json]  # so DVC trains it first, and calls it again after that
      version: "1"                  # nothing else changes its answers, so they need no probe
  runs:
    model:
      provider: python
      id: runs
      _target_: study.guess.answer
      options: {weights: models/runs.json}
      watch: [models/runs.json]
      version: "1"
varies: [model]
metric:
  blind_spots: A word can belong to two of the languages.
