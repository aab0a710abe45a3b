# A stage runs again when one of its deps or params changes. params.yaml is composed from conf/.
stages:
  watch:                        # note a change in weights, a judge's files and the like in params.yaml
    foreach: ${effective.watched}
    do:
      cmd: evenhand stage watch ${item.n}
      deps: ["${item.path}"]
      outs: ["out/watched/${item.n}": {persist: true}]  # puts it before freeze, and past the run cache
  freeze:                       # render and hash every input once, and fix the protocol
    cmd: evenhand stage freeze
    deps: [conf, data, src/study, "${effective.samples}", "${effective.after}"]
    params: [name, question, mode, varies, unaligned, samples, arms, grid, checkpoints, model,
      decoding, prompt, system, strategy, extract, judge, metric, failures, effective]
    outs: [out/frozen, out/protocol.json]
  controls:                     # show that the judge can fail
    cmd: evenhand stage controls
    deps: [out/frozen/samples.jsonl, src/study]
    params: [judge, controls, extract, failures, effective.files]
    outs: [out/controls]
  probe:                        # drop the kept answers of a model that has changed
    cmd: evenhand stage probe
    deps: [out/protocol.json, out/frozen/arms, out/controls/passed]
    outs: [out/probe: {persist: true}]  # `persist` keeps DVC's run cache from answering
  recheck:                      # the same on every run, for what DVC cannot see: an Ollama tag, say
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
    deps: [out/arms, out/frozen/samples.jsonl, src/study]
    params: [judge, extract, arms, grid, failures, effective.arms, effective.files]
    outs: [out/scores: {persist: true}]
  report:                       # intersect, audit and compare
    cmd: evenhand stage report
    deps: [out/protocol.json, out/frozen, out/controls, out/arms, out/scores, ledger]
    outs: [out/report]

metrics: [out/report/metrics.json]  # for `dvc exp show` and `dvc metrics diff`
plots:                              # for `dvc plots show`
  - out/report/plots/scores.csv: {template: .dvc/plots/intervals.json, x: score, y: arm}
