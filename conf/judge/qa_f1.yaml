# The F1 of the answer's words against the nearest reference's, from 0 to 1, as in SQuAD.
name: qa_f1 # a built-in judge; see docs/judges.md
split_reference: true # a cell such as ["Mumbai", "Bombay"] lists right answers; or a mark, like "|"
