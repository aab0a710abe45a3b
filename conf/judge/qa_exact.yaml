# The answer is a reference, once case, punctuation and articles are set aside, as in SQuAD.
name: qa_exact # a built-in judge; see docs/judges.md
split_reference: true # a cell such as ["Mumbai", "Bombay"] lists right answers; or a mark, like "|"
