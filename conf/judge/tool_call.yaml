# The reply's tool calls are the reference's, by name and arguments. One with no call asks for none.
name: tool_call # a built-in judge; see docs/checks.md
ordered: false # true: the calls must come in the reference's order
allow_extra: false # true: other calls may stand beside those that were asked for
