"""TreeSHAP and permutation importance."""
