import gc


def pytest_collection_finish():
    """PyTorch, JAX and the test items are a million objects, which each collection would walk."""
    gc.collect()
    gc.freeze()
