# HumanEval's 164 problems (Chen et al. 2021; MIT licence). The judge needs bubblewrap.
humaneval:
  samples:
    url: https://raw.githubusercontent.com/openai/human-eval/6d43fb980f9fee3c892a914eda09951f772ad10d/data/HumanEval.jsonl.gz
    sha256: b796127e635a67f93fb35c04f4cb03cf06f38c8072ee7cee8833d7bee06979ef
    columns: {sample_id: task_id, reference: canonical_solution}
    source: HumanEval (Chen et al. 2021)
    leakage: Public since 2021, so most models have met it
  prompt: plain
  judge: {name: python_tests, column: test}
  decoding: {max_tokens: 1024}
