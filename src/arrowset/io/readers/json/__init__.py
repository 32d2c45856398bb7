"""JSON: `scan` finds the rows, `arrow` parses them where that is exact, and `values` parses the rest."""
