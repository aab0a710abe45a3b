# A very small model that runs on any laptop. Use a larger one for a study that matters.
# Run it with decoding=greedy.
provider: embedded                                  # llama.cpp, inside the evenhand process
id: HuggingFaceTB/SmolLM2-135M-Instruct             # a hub repo, or the path of a GGUF file
revision: 12fd25f77366fa6b3b4b768ec3050bf629380bac  # the repo's commit
quantisation: F16                                   # what its safetensors become: F16, Q8_0 or Q4_0
family: smollm                                      # to notice a judge from the same family
doc_url: https://huggingface.co/HuggingFaceTB/SmolLM2-135M-Instruct  # recorded in the protocol
