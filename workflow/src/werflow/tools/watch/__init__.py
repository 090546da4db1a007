"""Following the metrics that training appends to files, and showing them as they come."""
