# GSM8K's 1,319 test problems (Cobbe et al. 2021; MIT licence).
gsm8k:
  samples:
    url: https://raw.githubusercontent.com/openai/grade-school-math/3101c7d5072418e28b9008a6636bde82a006892c/grade_school_math/data/test.jsonl
    sha256: 3730d312f6e3440559ace48831e51066acaca737f6eabec99bccb9e4b3c39d14
    columns: {prompt: question, reference: answer}
    extract: '#### (.*)'
    source: GSM8K, test split (Cobbe et al. 2021)
    leakage: Public since 2021, so most models have met it
  prompt: solve
  judge: number
  decoding: {max_tokens: 512}
