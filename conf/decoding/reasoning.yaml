# For hosted models, and any that think: room to do so, and no seed or temperature, which many
# of them refuse. A key that is null is not sent.
temperature: null  # the server's own
top_p: null        # the server's own
max_tokens: 8192   # for thinking and answer together
seed: null         # none
think: null        # the model's own; or false, true or a level such as low
repeats: 1         # calls for each sample
