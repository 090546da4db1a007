"""A finished run as pictures, and as one page."""
