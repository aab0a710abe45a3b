"""The user's own application as an arm: a function, a web service or a command."""
