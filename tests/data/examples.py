import pandas as pd


def cells(frame):
    """The columns as lists, with None for a missing value."""
    return {name: [None if pd.isna(cell) else cell for cell in column.tolist()] for name, column in frame.items()}
