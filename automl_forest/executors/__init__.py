"""Where units of work run: on threads, in killable processes or on a Dask cluster."""
