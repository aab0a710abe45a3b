# chrF, by sacrebleu. Set metric.aggregate=chrf for that of the corpus.
name: chrf # a built-in judge; see docs/judges.md
word_order: 0 # 2 gives chrF++
lowercase: false # true: case does not count
split_reference: true # a cell such as ["a", "b"] lists several references; or a mark, like "|"
signature: null # sacrebleu's signature, to stop unless it is this one
