# @package _global_
defaults: [clean, _self_]

name: typos
question: Does that hold when two letters of each word are swapped?
samples:
  path: data/prepared/typos.csv
