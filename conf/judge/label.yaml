# The label that the reply gives as its answer is the reference's.
name: label # a built-in judge; see docs/judges.md
labels: null # [spam, ham], or with aliases {spam: [junk], ham: []}; null takes the references' set
whole_set: false # true: it must name every label that the reference lists, and no other
split_reference: true # a cell such as ["A", "C"] lists labels; or a mark, like "|"
