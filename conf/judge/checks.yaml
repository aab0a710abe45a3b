# The reply meets the checks that its own sample lists.
name: checks # a built-in judge; see docs/checks.md
column: checks # holds a list, such as [{"name": "contains", "reference": "refund"}]
combine: all # all: 1 only if every check is met; mean: the share that is met
named: null # judges that rows may name, beside the built-in ones and the files of conf/judge/
