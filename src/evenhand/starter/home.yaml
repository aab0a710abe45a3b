# This study's pipeline. evenhand keeps the `deps` in step with the files that the study reads.
# Stages and dependencies that you add stay as they are.
stages:
  freeze:                       # render and hash every input once, and fix the protocol
    cmd: evenhand stage freeze
    deps: []
    params:
      - params.yaml:
    outs: [out/frozen, out/protocol.json]
  controls:                     # show that the judge can fail
    cmd: evenhand stage controls
    deps:
      - out/frozen/samples.jsonl
    params: [judge, controls, extract, failures, effective.files]
    outs: [out/controls]
  probe:                        # drop the kept answers of a model that has changed
    cmd: evenhand stage probe
    deps: [out/protocol.json, out/frozen/arms, out/controls/passed]
    outs: [out/probe: {persist: true}]  # `persist` keeps DVC's run cache from answering
  recheck:                      # the same on every run, for what DVC cannot see
    foreach: ${effective.recheck}
    do: {cmd: evenhand stage recheck, deps: [out/probe], outs: [out/recheck], always_changed: true}
  smoke:                        # three samples on every arm, before any arm scales up
    cmd: evenhand stage smoke
    deps: [out/frozen/arms, out/controls/passed, "${effective.probed}"]
    outs: [out/smoke]
  generate:                     # call the model; an arm depends on its own frozen folder alone
    foreach: ${effective.arms}
    do:
      cmd: evenhand stage generate ${item}
      deps: ["out/frozen/arms/${item}", out/smoke/passed]
      outs: ["out/arms/${item}"]
  score:                        # judge each output
    cmd: evenhand stage score
    deps:
      - out/arms
      - out/frozen/samples.jsonl
    params: [judge, extract, arms, grid, failures, effective.arms, effective.files]
    outs: [out/scores: {persist: true}]
  report:                       # intersect, audit and compare
    cmd: evenhand stage report
    deps:
      - out/protocol.json
      - out/frozen
      - out/controls
      - out/arms
      - out/scores
    outs: [out/report]

metrics: [out/report/metrics.json]  # for `dvc exp show` and `dvc metrics diff`
plots:                              # for `dvc plots show`
  - out/report/plots/scores.csv: {template: intervals, x: score, y: arm}
