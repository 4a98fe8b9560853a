"""The command line, jobs and reports."""
