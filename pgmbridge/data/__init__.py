"""Tables of data: CSV files, and the types and missing values of columns, for files and DataFrames alike."""
