# A model on a local Ollama. Choose another with `model=ollama model.id=NAME`.
# Run it with decoding=greedy.
provider: ollama                  # Ollama's own API, since its /v1 ignores several parameters
id: smollm2                       # as `ollama list` shows it; get it with `ollama pull smollm2`
base_url: http://127.0.0.1:11434
context: 4096                     # a longer prompt is an error, and is never cut
family: smollm                    # to notice a judge from the same family
doc_url: https://docs.ollama.com/api
# digest: "0123456789ab"          # the ID in `ollama list`; other weights then stop the run
