"""Cross-fitting, calibration, thresholds, voting and blending."""
