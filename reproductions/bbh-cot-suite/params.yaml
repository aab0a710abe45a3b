# The study as it was filed. Leave it as it is, and use overrides with `claim rerun`.
name: bbh-cot-suite
question: Does chain of thought score worse than direct answers, over snarks and word sorting?
mode: end_to_end
varies: [options]
samples:                            # what the tasks share
  rows: outputs
  columns: {prompt: input, reference: target}
  source: BIG-Bench Hard (Suzgun et al. 2022), MIT licence
tasks:                              # each weighs the same
  snarks:
    samples:
      url: https://raw.githubusercontent.com/suzgunmirac/BIG-Bench-Hard/9ee07bd481feebf959a6b59d61ea57bdcf30964d/code-davinci-002-outputs/code-davinci-002-direct/snarks_few_shot_template_0-255000.json
      sha256: fd30e029c34941f66ba928db4ec1aabe9fe06abd6a589c3145ebb7119674c6fb
  word_sorting:
    samples:
      url: https://raw.githubusercontent.com/suzgunmirac/BIG-Bench-Hard/9ee07bd481feebf959a6b59d61ea57bdcf30964d/code-davinci-002-outputs/code-davinci-002-direct/word_sorting_few_shot_template_0-255000.json
      sha256: acb8d62ecabc2dbb13cb4748ccf92528b31cb33899461dd55058dd5554d3849e
arms:
  direct:
    model: {provider: python, id: code-davinci-002, _target_: study.published.answer, folder: ., options: {kind: direct}}
  cot:
    model: {provider: python, id: code-davinci-002, _target_: study.published.answer, folder: ., options: {kind: cot}}
    extract: (?m)the answer is (.*?)\.?$
prompt: plain
metric:
  blind_spots: A chain of thought that never says what the answer is counts as no answer.
failures:
  refusals: null
judge:
  name: exact
effective:
  files: {}
