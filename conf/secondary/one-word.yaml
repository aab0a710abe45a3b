# Beside conf/judge/one-word.yaml: a second reading, which shows how much of the gap is format.
lenient:
  judge: contains # the reference stands anywhere in the answer
