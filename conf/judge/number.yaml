# The number that the reply gives as its answer is the reference: "It costs $1,018.00." is 1018.
name: number # a built-in judge; see docs/judges.md
pick: stated # the one that it commits to; or last, first, or only (several are unparsable)
tolerance: 0 # how far off it may be
relative_tolerance: 0 # the same, as a share of the reference; the larger of the two counts
