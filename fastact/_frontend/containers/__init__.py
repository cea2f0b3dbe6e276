"""Labels, masks and laziness: pandas, xarray, polars, Dask and masked arrays. None of them is imported here."""
