# The natural log of the reference's probability, under `strategy: {name: likelihood}`.
name: logprob # a built-in judge; see docs/judges.md
normalise: null # length: divide it by the reference's characters
