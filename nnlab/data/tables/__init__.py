"""CSV, TSV, Excel and Parquet: from the file to a grid, to parsed columns, to features."""
