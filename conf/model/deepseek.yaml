# DeepSeek's own API. It has no seed, and ignores temperature unless decoding.think is false.
# Run it with decoding=reasoning.
provider: openai
dialect: deepseek
id: deepseek-flash             # an alias, which DeepSeek moves to each new Flash model
api_key_env: DEEPSEEK_API_KEY  # read from the environment or .env
access: official_direct
family: deepseek               # to notice a judge from the same family
doc_url: https://api-docs.deepseek.com
# A budget needs a price. These were the US dollars in December 2026; check them first.
# price: {input_per_million: 0.3, cached_input_per_million: 0.006, output_per_million: 1.2}
