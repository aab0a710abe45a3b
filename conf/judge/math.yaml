# The formula that the reply gives as its answer equals the reference. Needs the extra `math`.
name: math # a built-in judge; see docs/judges.md
timeout_s: 10 # processor seconds for one comparison; past it the row is an error, and never wrong
