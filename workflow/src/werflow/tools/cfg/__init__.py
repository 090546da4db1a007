"""pytorch-kaldi's cfg files, translated into werflow's config."""
