# One change at a time to `chain`, on an hour of books. docs/sequence.md has the command and the table.
model: chain
train: {threads: 1}
experiments:
  base: {}
  wide:
    model: {preset: chain, networks: {encoder: {layers: 8, size: 384, bottleneck: 96}}}
    train: {precision: bf16}
  adamw: {train: {optimizer: {type: adamw}, lr: 0.003}}
  no_masks: {train: {spec_augment: {time_spacing: null, feature_masks: 0, warp: 0}}}
  no_filterbank: {features: {type: fmllr}}
  no_fmllr: {gmm: {last: tri}}
  ctc: {model: ctc}
