# Runs every claim again each week, and fails when an arm's scores have moved by more than chance.
name: claims

on:
  schedule:
    - cron: "17 3 * * 1"
  workflow_dispatch:

permissions:
  contents: read

jobs:
  rerun:
    runs-on: ubuntu-latest
    timeout-minutes: 180
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"
      - uses: actions/cache@v5
        with:
          path: ~/.cache/evenhand
          key: weights-${{ hashFiles('conf/model/*.yaml') }}
      - run: make setup
      - run: .venv/bin/evenhand claim audit
      # For a hosted model, add its key under `env`, and --yes below. For a claim whose text
      # DVC holds, add the remote's credentials there too.
      - name: Run each claim again
        run: |
          shopt -s nullglob
          changed=0
          for claim in reproductions/*/claim.yaml; do
            name="$(basename "$(dirname "$claim")")"
            code=0
            .venv/bin/evenhand claim rerun "$name" --require-no-drift || code=$?
            case "$code" in
              0) ;;
              2) echo "::error::The scores of $name have drifted."; changed=1 ;;
              *) echo "::warning::$name could not run here, so it was not checked." ;;
            esac
          done
          exit "$changed"
      - name: Keep the new history and evidence
        if: always()
        uses: actions/upload-artifact@v6
        with:
          name: reproductions
          # Less the text that DVC holds, since all who can read the repo can download this.
          path: |
            reproductions/README.md
            reproductions/*/history.*
            reproductions/*/evidence
            !reproductions/*/evidence/*/outputs*.jsonl
