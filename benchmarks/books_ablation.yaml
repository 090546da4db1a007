# One change at a time to a shortened `chain`, scored on dev alone. docs/sequence.md has the table.
model: chain
gmm: {decode: false}
train: {epochs: 4, threads: 1}
experiments:
  base: {}
  adamw: {train: {optimizer: {type: adamw}, lr: 0.003}}
  no_masks: {train: {spec_augment: {time_spacing: null, feature_masks: 0, warp: 0}}}
  no_filterbank: {features: {type: fmllr}}
  no_fmllr: {gmm: {last: tri}}
  ctc: {model: ctc}
