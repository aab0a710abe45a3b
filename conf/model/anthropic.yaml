# Anthropic's own API. It has no seed, and this model takes no temperature, top_p or top_k.
# It always thinks: decoding.think=low is the least. Run it with decoding=reasoning.
provider: anthropic
id: claude-opus-5-5
api_version: "2026-10-21"       # "2023-06-01" allows sampling parameters, on models up to 4.6
api_key_env: ANTHROPIC_API_KEY  # read from the environment or .env
access: official_direct
family: claude                  # to notice a judge from the same family
doc_url: https://platform.claude.com/docs/en/about-claude/pricing
# US dollars, from the page above. Check them before you rely on a budget.
price:
  input_per_million: 4
  cached_input_per_million: 0.2
  cache_write_per_million: 5
  output_per_million: 20
