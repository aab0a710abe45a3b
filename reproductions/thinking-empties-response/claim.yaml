format: 1
statement: >-
  With thinking on, thought and answer share one token budget, so the response comes back empty.
  A smaller budget makes that likelier.
source: https://github.com/ahmadyaseen35-coder/local-model-field-notes-repro
date: null  # the date of the notes is not known to us
original:
  outcome: holds
  figures: >-
    At 128 tokens, a one-line question gave 200 characters of response and none of thinking with
    thinking off, and 0 and 483 with it on.
  conditions: qwen3.5:4b at Q4_K_M on Ollama 0.32.6. The prompts here are our reconstruction.
  models: [{provider: ollama, id: "qwen3.5:4b", digest: "2a654d98e6fb"}]
rule:
  - rate:
      arm: on-128
      event: with thinking on, thinking used up 128 tokens and left no response
      status: invalid_output
      reason: "thinking_only: thinking used up"
      above: 0.2
  - rate:
      arm: off-128
      event: with thinking off, there was no response
      status: invalid_output
      below: 0.2
  - verdict: {arm: on-32, view: full_set, is: worse}
expects: [thinking_ate_budget, truncated_outputs, empty_intersection, low_intersection,
  uneven_failures, policy_flips_verdict, floor_or_ceiling]
weekly: false  # the workflow has no Ollama
setup: |
  This claim needs Ollama, from https://ollama.com/download. In the repo's folder:
    ollama serve &
    mkdir -p .evenhand && ln -sf "$(evenhand gguf)" .evenhand/smollm2.gguf
    ollama create smollm2-thinking -f reproductions/thinking-empties-response/Modelfile
