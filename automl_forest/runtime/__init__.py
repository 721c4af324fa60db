"""Where tasks run (threads, killable processes or a Dask cluster), and the scheduler that feeds them."""
