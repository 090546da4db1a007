"""The default benchmark: an acoustic model's inference or training."""
