# For Gemini's image models, which have no quality or format.
size: 1024x1024   # one of the `sizes` in the model's file
max_tokens: 8192  # for the thinking and words that come with an image
repeats: 2        # images for each sample, since each call draws anew
