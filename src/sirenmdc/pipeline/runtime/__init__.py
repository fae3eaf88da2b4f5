"""Running a workflow: starting it, deciding what is out of date, and asking for resources."""
