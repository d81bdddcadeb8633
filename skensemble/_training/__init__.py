"""The averaging loop, the boosting loop, and their rules and losses."""
