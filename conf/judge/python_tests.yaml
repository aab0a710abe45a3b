# The reply's code passes the sample's tests, in a sandbox.
name: python_tests # a built-in judge; see docs/code.md
column: tests # holds asserts, a list of them, or a function check(candidate)
timeout_s: 10 # for one reply with its tests; waiting for a core does not count
memory_mb: 1024 # for one reply with its tests
processes: 1 # at 1, code that starts another process has failed
sandbox: bubblewrap # none: run the model's code with your own rights, files and network
