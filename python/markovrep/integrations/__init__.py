"""Adapters for third-party libraries: Gymnasium, Minari, d3rlpy, PyTorch, AALpy and Dask."""
