# The largest SmolLM2. It is a download of 3.4 GB, and takes about 5 GB of memory.
provider: embedded                                  # llama.cpp, inside the evenhand process
id: HuggingFaceTB/SmolLM2-1.7B-Instruct             # a hub repo, or the path of a GGUF file
revision: 31b70e2e869a7173562077fd711b654946d38674  # the repo's commit
quantisation: F16                                   # what its safetensors become: F16, Q8_0 or Q4_0
family: smollm                                      # to notice a judge from the same family
doc_url: https://huggingface.co/HuggingFaceTB/SmolLM2-1.7B-Instruct  # recorded in the protocol
