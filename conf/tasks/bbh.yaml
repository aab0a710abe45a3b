# Two tasks of BIG-Bench Hard (Suzgun et al. 2022; MIT licence). The others have the same layout.
bbh-snarks:
  samples:
    url: https://raw.githubusercontent.com/suzgunmirac/BIG-Bench-Hard/9ee07bd481feebf959a6b59d61ea57bdcf30964d/bbh/snarks.json
    sha256: 54a0661fe2de06167645a4965e6bcf963c4ba307e76262a7c750998b0e3d0d0e
    rows: examples
    columns: {prompt: input, reference: target}
    extract: '\((\w)\)'
    source: BIG-Bench Hard, snarks (Suzgun et al. 2022)
    leakage: Public since 2022, so most models have met it
  prompt: solve
  judge: label
  decoding: {max_tokens: 512}
bbh-word-sorting:
  samples:
    url: https://raw.githubusercontent.com/suzgunmirac/BIG-Bench-Hard/9ee07bd481feebf959a6b59d61ea57bdcf30964d/bbh/word_sorting.json
    sha256: 2a6132d2c99f00d0d2eb1113ac6b4a918bd969d863c48749210d969713db8d43
    rows: examples
    columns: {prompt: input, reference: target}
    source: BIG-Bench Hard, word_sorting (Suzgun et al. 2022)
    leakage: Public since 2022, so most models have met it
  prompt: solve
  extract: '(?i)answer is:?\s*(.*)'
  judge: {name: exact, ignore_case: true, ignore_full_stop: true}
  decoding: {max_tokens: 512}
