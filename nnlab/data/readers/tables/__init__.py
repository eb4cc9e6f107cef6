"""A CSV, TSV, Excel or Parquet file becomes a grid of cells, and then parsed columns."""
