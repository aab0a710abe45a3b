# A Gemini model that makes and edits images. Setting decoding.size asks for an image.
# Run it with decoding=gemini-image.
provider: gemini
id: gemini-3.1-flash-image
api_key_env: GEMINI_API_KEY  # read from the environment or .env
access: official_direct
family: gemini               # to notice a judge from the same family
edits: true                  # it takes an input image
sizes: [1024x1024, 1264x848, 848x1264, 1376x768, 768x1376, 2048x2048]  # made with no resizing
doc_url: https://ai.google.dev/gemini-api/docs/image-generation
# A budget needs a price. These were the US dollars in December 2026; check them first.
# price: {input_per_million: 0.5, output_per_million: 3, image_output_per_million: 60}
