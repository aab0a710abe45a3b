# Runs every claim again each week. It fails when an arm's scores have moved by more than chance,
# and when a claim could not run. To leave one out, write `weekly: false` in its claim.yaml.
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
          path: ~/.cache/evenhand/models # and no data, since a pull request can read main's caches
          key: models-${{ hashFiles('conf/model/*.yaml') }}
      - name: Install evenhand with its extras
        run: |
          make setup
          .venv/bin/pip list --format freeze --exclude evenhand > "$RUNNER_TEMP/locked.txt"
          .venv/bin/pip install --quiet -c "$RUNNER_TEMP/locked.txt" 'evenhand[bleu,math,s3]'
      - run: .venv/bin/evenhand claim audit
      # For a hosted model, add its key under `env`, and --yes below. For a claim whose text
      # DVC holds, add the remote's credentials there too.
      - name: Run each claim again
        run: |
          shopt -s nullglob
          failed=0
          for claim in reproductions/*/claim.yaml; do
            name="$(basename "$(dirname "$claim")")"
            if grep -qiE '^weekly: *false' "$claim"; then
              echo "::notice::$name is left out, as its claim.yaml says."
              continue
            fi
            code=0
            .venv/bin/evenhand claim rerun "$name" --require-no-drift || code=$?
            case "$code" in
              0) ;;
              2) echo "::error::The scores of $name have drifted."; failed=1 ;;
              *) echo "::error::$name could not run, so it was not checked."; failed=1 ;;
            esac
          done
          exit "$failed"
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
