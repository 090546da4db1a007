"""Writing recognised and aligned words into the ELAN files and TextGrids that people keep."""
