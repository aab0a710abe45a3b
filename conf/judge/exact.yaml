# The answer is the reference, white space at its ends aside.
name: exact # a built-in judge; see docs/judges.md
ignore_case: false # true: "lima" is "Lima"
ignore_full_stop: false # true: "Lima." is "Lima"
split_reference: null # true: a cell such as ["Mumbai", "Bombay"] lists answers; or a mark, like "|"
