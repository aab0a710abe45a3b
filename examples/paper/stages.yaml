# The paper's own stages. Each study's stages are in studies/NAME/dvc.yaml.
stages:
  prepare:                      # split the words, and make a copy of the test words with typos
    cmd: python src/study/prepare.py
    deps: [src/study/prepare.py, data/words.txt]
    outs: [data/prepared]
  train:                        # one model for each entry of `train` in conf/config.yaml
    foreach: ${train}
    do:
      cmd: python src/study/train.py ${item.length} models/${key}.json
      deps: [src/study/train.py, data/prepared/train.csv]
      outs: ["models/${key}.json"]
  figure:                       # each study's difference, with its interval
    cmd: python src/study/figure.py figure.svg studies/clean studies/typos
    deps: [src/study/figure.py, studies/clean/out/report, studies/typos/out/report]
    outs: [figure.svg: {cache: false}]
