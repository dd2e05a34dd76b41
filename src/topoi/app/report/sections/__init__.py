"""One module per section of the report: see `page.Section`."""
