# @package _global_
# Logged conversations as samples: evenhand run +study=desk. It needs no key, and takes a few
# minutes. docs/assistants.md explains it, and adds a rubric, which needs a stronger model.
defaults:
  - override /arms: []          # the arms are below
  - override /judge: tool_call  # the right tool with the right arguments, or none

name: desk                      # amendments are tracked per name
home: studies/${name}           # its pipeline, lock and outputs
question: Do written rules help the support desk to pick the right tool?  # heads the report
varies: [system]                # each arm's system message replaces the logged one

samples:                        # docs/samples.md has more keys
  path: data/desk/conversations.jsonl  # some in OpenAI's form, and some in Anthropic's
  last_turn: reference          # the logged assistant's last turn: its text, or its tool calls
  source: the conversations were written by a model for this template  # for the report
  leakage: the shop is made up, so no model has seen its logs  # for the report

arms:                           # both are offered the same tools
  brief: {system: desk-brief, model.tool_format: json}  # SmolLM2's chat template has no tools
  rules: {system: desk-rules, model.tool_format: json}  # so they are described in the prompt
strategy:                       # how an answer is reached
  tools: [conf/tools/desk.json] # offered, and never run
decoding:                       # over conf/decoding/greedy.yaml
  max_tokens: 64                # a call, or a sentence

secondary:                      # measured beside the tool check
  checks: {judge: checks}       # each conversation's own, in its column `checks`
metric:                         # how scores become a verdict
  breakdown: [step]             # what the desk should do next
  blind_spots: Where no tool is due, any words pass the tool check.  # for the report
