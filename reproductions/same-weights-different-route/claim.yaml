format: 1
statement: >-
  One GGUF file gets different prompts, and gives different answers, through Ollama and through
  llama.cpp's server.
source: Our own observation
date: 2026-12-25
original:
  outcome: holds
  figures: For one user message, Ollama counted 16 input tokens and llama-server 37, and they answered differently.
  conditions: SmolLM2-135M-Instruct at F16 with no system message, on Ollama 0.24.0 and llama.cpp's server.
rule:
  - rate: {arm: ollama, event: the two servers counted different input tokens, differs: input_tokens, above: 0.5}
  - rate: {arm: ollama, event: they gave different outputs, differs: output, above: 0.1}
expects: [hidden_prompt_tokens, route_differs, truncated_outputs]
weekly: false  # the workflow has no Ollama
setup: |
  This claim needs Ollama, from https://ollama.com/download. In the repo's folder:
    ollama serve &
    mkdir -p .evenhand && ln -sf "$(evenhand gguf)" .evenhand/smollm2.gguf
    ollama create smollm2 -f reproductions/same-weights-different-route/Modelfile
