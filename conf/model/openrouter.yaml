# A model through OpenRouter. A backend that lacks one of your parameters is never used.
# Run it with decoding=reasoning.
provider: openai
dialect: openrouter
id: openai/gpt-5.4-mini-20260317 # a dated id, since an alias can move during a study
api_key_env: OPENROUTER_API_KEY  # read from the environment or .env
access: relay                    # the score is this route's, and the report says so
family: gpt                      # to notice a judge from the same family
doc_url: https://openrouter.ai/docs
extra_body:
  # One backend for the whole study. A bare name stands for all of its regions and variants, so
  # where the model's page lists several, give the full slug, such as azure/eu.
  provider: {order: [openai], allow_fallbacks: false}
ignores: [temperature, top_p]    # which this backend lacks: with them, no backend is found
# price: {input_per_million: ..., output_per_million: ...}  # US dollars; a budget needs it
