# A model grades the answer, at temperature 0.
name: llm # a built-in judge; see docs/judges.md
model: smollm2 # a file in conf/model/; grading needs a far stronger model than this one
# What a good reply is, in your words.
criteria: The reply answers the task correctly. Where a reference is given, it agrees with that.
rubric: null # in place of criteria: {tone: It is polite.}, or the column with each sample's
form_only: false # true: it judges tone or form, so it may pass a wrong answer
pairwise: false # true: compare each reply with the baseline's, in both orders
shows: [] # what else it sees: columns, and extras.KEY for what an application gave beside its output
scale: null # such as [1, 5], for a grade in place of pass or fail
max_tokens: 512 # for the judge's reason and verdict, and its thinking
think: null # true or false for a model that can think; null leaves it to the server
controls: [] # your own, such as {must: reject, prompt: "Say hello.", reply: "Go away."}
