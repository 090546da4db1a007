# Rules that refine a trained network.
