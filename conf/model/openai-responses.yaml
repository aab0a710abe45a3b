# OpenAI's Responses API, which its newer models need in order to reason and use tools at once.
# It has no seed, stop or penalties. Run it with decoding=reasoning.
provider: openai_responses
dialect: openai
id: gpt-5.4-mini-2026-03-17  # a dated id, since an alias can move during a study
api_key_env: OPENAI_API_KEY  # read from the environment or .env
access: official_direct
family: gpt                  # to notice a judge from the same family
doc_url: https://developers.openai.com/api/docs
# US dollars, as reported at the model's launch. Check them before you rely on a budget.
# From GPT-5.6 on, add cache_write_per_million.
price: {input_per_million: 0.75, cached_input_per_million: 0.075, output_per_million: 4.5}
