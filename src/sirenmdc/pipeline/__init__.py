"""Whole steps from files to files, shared by the command line and the workflow's scripts."""
