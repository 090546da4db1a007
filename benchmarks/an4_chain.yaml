# One change at a time to `chain` on AN4, scored on dev alone. docs/sequence.md has the table.
datasets: {train: data/train, dev: data/dev}
lexicon: an4.dic
lm: an4.lm
model: chain
seed: 1
train: {threads: 1}
experiments:
  base: {}
  long: {train: {epochs: 28}}
  wide:
    model: {preset: chain, networks: {encoder: {layers: 8, size: 384, bottleneck: 96}}}
    train: {precision: bf16}
  dropout: {model: {preset: chain, networks: {encoder: {dropout: 0.25}}}}
  more_masks: {train: {spec_augment: {time_spacing: 50, feature_masks: 2}}}
  no_masks: {train: {spec_augment: {time_spacing: null, feature_masks: 0}}}
  volume: {perturb: {volume: 6}}
  average: {train: {average: 3}}
  beam: {decode: {beam: 18}}
  mbr: {score: {mbr: true}}
combine:
  long_and_wide: [long, wide]
