"""Many feeds in one process, with a record, alarms, an HTTP API and a page."""
