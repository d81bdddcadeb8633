"""Random draws of rows, and nearest neighbours."""
