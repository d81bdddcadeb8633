"""The averaging loop, the boosting loop, and the members that they fit."""
