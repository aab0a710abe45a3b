# Google's Gemini API. Models from 3.6 on ignore temperature, top_p and top_k.
# It thinks, which takes tokens. Run it with decoding=reasoning.
provider: gemini
id: gemini-3.5-flash         # for decoding.think, 3.x takes a level and 2.5 takes true or false
api_key_env: GEMINI_API_KEY  # read from the environment or .env
access: official_direct
family: gemini               # to notice a judge from the same family
doc_url: https://ai.google.dev/gemini-api/docs
# price: {input_per_million: ..., output_per_million: ...}  # US dollars; a budget needs it
