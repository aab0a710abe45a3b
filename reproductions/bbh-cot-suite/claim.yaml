format: 1
statement: Over snarks and word sorting, each weighing the same, chain of thought scores worse than direct answers.
source: Suzgun et al. 2022, and the outputs that they published in suzgunmirac/BIG-Bench-Hard
date: "2022"
original:
  outcome: holds
  figures: >-
    61.2% and 50.4% direct, and 59.6% and 40.4% with chain of thought, failures scored as wrong, with
    no interval. These are 2 of 27 tasks, and over all 27 chain of thought is far better.
  conditions: The published outputs of code-davinci-002.
rule:
  verdict: {arm: cot, view: full_set, is: worse}
evidence: scores
setup: The data is fetched from GitHub once. Without a network, name a folder that holds it in EVENHAND_DATA_MIRROR.
