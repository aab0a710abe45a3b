stages:
  rerun:                      # freeze, controls, smoke, generate, score and report, on params.yaml
    cmd: evenhand stage claim
    always_changed: true      # so that every `dvc repro` makes fresh calls
    deps:
      - claim.yaml
      - params.yaml
      - conf
      - data
      - src
    outs:                     # history.jsonl and evidence/ are git's, since DVC deletes outputs
      - out/report: {cache: false}
