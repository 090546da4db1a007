# One change at a time to a small liGRU on AN4, scored on dev alone. docs/performance.md has the table.
datasets: {train: data/train, dev: data/dev}
lexicon: an4.dic
lm: an4.lm
features: {type: fmllr}
model: ligru
train:
  epochs: 12
  optimizer: {type: adamw, weight_decay: 0.05}
  lr: 0.003
  warmup: 0.5
  decay: cosine
  clip: 5
  threads: 1
experiments:
  base: {}
  mfcc: {features: {type: mfcc}}
  perturb: {perturb: {speeds: [0.9, 1, 1.1], volume: 6}, train: {epochs: 8}}
  spec_augment:
    train: {spec_augment: {time_masks: 2, time_width: 10, feature_masks: 2, feature_width: 6}}
  smoothing: {train: {label_smoothing: 0.1}}
  realign: {realign: 1}
  average: {train: {average: 3}}
  priors: {priors: posteriors}
  pronunciations: {gmm: {pronunciations: true, decode: false}}
  mbr: {score: {mbr: true}}
  tdnnf: {model: tdnnf}
combine:
  with_tdnnf: [base, tdnnf]
