"""What AdaBoost and its relatives do between rounds."""
