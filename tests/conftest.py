import gc


def pytest_collection_finish():
    """PyTorch, JAX and the test items hold many objects, which each collection would walk."""
    gc.collect()
    gc.freeze()
