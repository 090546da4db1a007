"""GMM training, alignment, fMLLR, the chain and CTC HMMs, and the decoding graph."""
