# The answer is JSON that fits a schema.
name: json_schema # a built-in judge; see docs/checks.md
schema: null # such as {type: object, required: [id]}; null takes decoding.json_schema
