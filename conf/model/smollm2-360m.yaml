# A small model that runs on a laptop. It is a download of 724 MB.
provider: embedded                                  # llama.cpp, inside the evenhand process
id: HuggingFaceTB/SmolLM2-360M-Instruct             # a hub repo, or the path of a GGUF file
revision: a10cc1512eabd3dde888204e902eca88bddb4951  # the repo's commit
quantisation: F16                                   # what its safetensors become: F16, Q8_0 or Q4_0
family: smollm                                      # to notice a judge from the same family
doc_url: https://huggingface.co/HuggingFaceTB/SmolLM2-360M-Instruct  # recorded in the protocol
