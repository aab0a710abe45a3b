# For OpenAI's Images API. A key that is null is not sent.
size: 1024x1024  # one of the `sizes` in the model's file
quality: medium  # low, medium, high, ...
format: png      # or jpeg, webp
repeats: 2       # images for each sample, since each call draws anew
