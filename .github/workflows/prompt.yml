# Holds a pull request's prompt against main's, and fails unless it is shown to be no worse.
# A pull request from a fork gets no secrets, so it fails here where a key or a remote is needed.
# Read its changes, and push them to a branch of your own to run the gate.
name: prompt

on:
  # With a `paths` filter, a required check would block every other pull request for ever.
  pull_request:
  # A pull request can use main's caches, but never another pull request's.
  push:
    branches: [main]
    paths: [conf/**, data/**, .github/workflows/prompt.yml]

permissions:
  contents: read

env:
  PROMPT: few-shot # in conf/prompts/
  MARGIN: "0.1" # the largest loss that you would accept; a smaller one needs more samples
  # Anyone who can open a pull request can read main's caches, and the journal holds outputs.
  # So where DVC has a remote for your data, main's answers are shared only if this is "true".
  SHARE_PRIVATE_ANSWERS: "false"

jobs:
  not-worse:
    runs-on: ubuntu-latest
    timeout-minutes: 60
    env:
      BASE: ${{ github.base_ref && format('origin/{0}', github.base_ref) || '' }}
    steps:
      - uses: actions/checkout@v5
        with:
          fetch-depth: 0
      - name: See what there is to do
        id: due
        run: |
          task=nothing
          if [ -n "$BASE" ]; then
            git diff --quiet "$BASE...HEAD" -- conf/prompts conf/model conf/decoding || task=gate
          elif [ "$SHARE_PRIVATE_ANSWERS" = true ] || ! grep -qs 'remote' .dvc/config; then
            task=share
          fi
          echo "task=$task" >> "$GITHUB_OUTPUT"
      - uses: actions/setup-python@v6
        if: steps.due.outputs.task != 'nothing'
        with:
          python-version: "3.12"
      - uses: actions/cache@v5 # saved only when a model's file has changed
        if: steps.due.outputs.task != 'nothing'
        with:
          path: ~/.cache/evenhand/models
          key: models-${{ hashFiles('conf/model/*.yaml') }}
      - uses: actions/cache/restore@v5
        if: steps.due.outputs.task != 'nothing'
        with:
          path: .evenhand/journal
          key: journal-${{ github.run_id }}
          restore-keys: journal-
      - name: Install evenhand with its extras
        if: steps.due.outputs.task != 'nothing'
        run: |
          make setup
          .venv/bin/pip list --format freeze --exclude evenhand > "$RUNNER_TEMP/locked.txt"
          .venv/bin/pip install --quiet -c "$RUNNER_TEMP/locked.txt" 'evenhand[bleu,math,s3]'
      # For a remote that needs credentials, add them under `env`.
      - name: Pull the samples that DVC holds
        if: steps.due.outputs.task != 'nothing'
        run: git ls-files -z '*.dvc' ':!reproductions' | xargs -0 -r .venv/bin/dvc pull
      # For a hosted model, add its key under `env`, and --yes in both steps below.
      - name: Answer with main's prompt, once for all pull requests
        if: steps.due.outputs.task == 'share'
        run: |
          .venv/bin/evenhand run 'arms=[]' "arms.proposed.prompt=$PROMPT" name=prompt-gate ||
            [ $? -eq 1 ] # a warning is no failure
      - name: Compare the two prompts
        if: steps.due.outputs.task == 'gate'
        run: |
          .venv/bin/evenhand run 'arms=[]' "arms.proposed.prompt=$PROMPT" name=prompt-gate \
            "metric.margin=$MARGIN" --against "$BASE" --require not-worse
      - uses: actions/cache/save@v5
        if: always() && steps.due.outputs.task != 'nothing' # a failed gate has paid for its calls too
        with:
          path: .evenhand/journal
          key: journal-${{ github.run_id }}-${{ github.run_attempt }}
      - name: Show the report
        if: always() && hashFiles('out/report/report.md') != ''
        run: cat out/report/report.md >> "$GITHUB_STEP_SUMMARY"
