# A model on vLLM: `vllm serve Qwen/Qwen3.5-4B --generation-config vllm --reasoning-parser qwen3`.
# Without the first flag, each parameter that you leave unset comes from the model's own files.
# Without the second, a JSON schema turns thinking off. Run it with decoding=reasoning.
provider: openai
dialect: vllm                       # adds top_k, min_p, repeat_penalty and the thinking switch
id: Qwen/Qwen3.5-4B                 # as /v1/models lists it
base_url: http://127.0.0.1:8000/v1  # or a list of replicas
family: qwen                        # to notice a judge from the same family
doc_url: https://docs.vllm.ai
# api_key_env: VLLM_API_KEY         # if the server was started with --api-key
