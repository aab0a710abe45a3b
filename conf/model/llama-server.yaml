# A model on llama.cpp's server, whose default port depends on its version:
# `llama-server --model FILE.gguf --alias smollm2 --jinja --port 8080`.
# Run it with decoding=greedy.
provider: openai
dialect: llama.cpp                  # adds top_k, min_p, repeat_penalty and the thinking switch
id: smollm2                         # the server's --alias
base_url: http://127.0.0.1:8080/v1
family: smollm                      # to notice a judge from the same family
doc_url: https://github.com/ggml-org/llama.cpp/tree/master/tools/server
