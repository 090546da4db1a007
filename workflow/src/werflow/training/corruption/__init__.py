"""Training speech as real recordings would give it, made afresh from its stored mel energies."""
