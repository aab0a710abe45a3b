# Holds a pull request's prompt against main's, and fails unless it is shown to be no worse.
name: prompt

on:
  pull_request:
    paths: [conf/prompts/**, conf/model/**, conf/decoding/**]

permissions:
  contents: read

env:
  PROMPT: few-shot # in conf/prompts/
  MARGIN: "0.1" # the largest loss that you would accept; a smaller one needs more samples

jobs:
  not-worse:
    runs-on: ubuntu-latest
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v5
        with:
          fetch-depth: 0
      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"
      # With the journal, main's arm is paid for once and not on every push.
      - uses: actions/cache/restore@v5
        with:
          path: |
            .evenhand/journal
            ~/.cache/evenhand
          key: journal-${{ github.run_id }}
          restore-keys: journal-
      - run: make setup
      # For a remote that needs credentials, add them under `env`.
      - name: Pull the samples that DVC holds
        run: git ls-files -z '*.dvc' ':!reproductions' | xargs -0 -r .venv/bin/dvc pull
      # For a hosted model, add its key under `env`, and --yes below.
      - name: Compare the two prompts
        env:
          BASE: origin/${{ github.base_ref }}
        run: |
          .venv/bin/evenhand run 'arms=[]' "arms.proposed.prompt=$PROMPT" name=prompt-gate \
            "metric.margin=$MARGIN" --against "$BASE" --require not-worse
      - uses: actions/cache/save@v5
        if: always() # a gate that failed has paid for its calls too
        with:
          path: |
            .evenhand/journal
            ~/.cache/evenhand
          key: journal-${{ github.run_id }}-${{ github.run_attempt }}
      - name: Show the report
        if: always() && hashFiles('out/report/report.md') != ''
        run: cat out/report/report.md >> "$GITHUB_STEP_SUMMARY"
