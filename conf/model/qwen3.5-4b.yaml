# The model of the field notes that reproductions/ replicates, first run on Ollama 0.32.6.
# Get it with `ollama pull qwen3.5:4b`. It thinks unless decoding.think is false.
# Run it with decoding=greedy decoding.think=false.
provider: ollama
id: "qwen3.5:4b"
digest: "2a654d98e6fb"            # those Q4_K_M weights; a tag that has moved stops the run
base_url: http://127.0.0.1:11434
context: 4096                     # a longer prompt is an error, and is never cut
family: qwen                      # to notice a judge from the same family
doc_url: https://ollama.com/library/qwen3.5
