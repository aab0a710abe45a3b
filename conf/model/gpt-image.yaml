# OpenAI's Images API. Set decoding.size and decoding.quality, or the server picks them per image.
# Run it with decoding=image.
provider: openai_images
dialect: openai
id: gpt-image-2.6-flare
api_key_env: OPENAI_API_KEY  # read from the environment or .env
access: official_direct
family: gpt                  # to notice a judge from the same family
edits: true                  # it takes an input image
sizes: [1024x1024, 1536x1024, 1024x1536]  # made with no resizing
doc_url: https://developers.openai.com/api/docs
# A budget needs a price. These were the US dollars in December 2026; check them first.
# price: {input_per_million: 5, image_input_per_million: 8, image_output_per_million: 30}
