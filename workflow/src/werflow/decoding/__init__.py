"""From acoustic scores to words and their times, for the workflow and for inference alike."""
