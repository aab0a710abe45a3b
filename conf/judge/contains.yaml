# The answer holds the reference, as whole words.
name: contains # a built-in judge; see docs/judges.md
ignore_case: true # false: "lima" does not count as "Lima"
ignore_marks: false # true: no accents, Arabic or Hebrew vowel marks, tatweel or joined prefixes
split_reference: null # true: a cell such as ["Mumbai", "Bombay"] lists answers; or a mark, like "|"
