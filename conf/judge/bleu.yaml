# BLEU, by sacrebleu. Set metric.aggregate=bleu for that of the corpus.
name: bleu # a built-in judge; see docs/judges.md
tokenize: null # one of sacrebleu's, such as 13a, zh or char; null goes by the references' script
lowercase: false # true: case does not count
split_reference: true # a cell such as ["a", "b"] lists several references; or a mark, like "|"
signature: null # sacrebleu's signature, to stop unless it is this one
