"""The histograms and split search of gradient boosting."""
