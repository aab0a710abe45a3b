# MMLU-Pro's test questions (Wang et al. 2024). The hub's commit is written down at the first run.
mmlu-pro:
  samples:
    hub: TIGER-Lab/MMLU-Pro
    split: test
    columns: {sample_id: question_id, prompt: question, reference: answer}
    choices: options
    source: MMLU-Pro, test split (Wang et al. 2024)
    leakage: Public since 2024, so later models may have met it
  prompt: choose
  judge: label
  decoding: {max_tokens: 1024}
