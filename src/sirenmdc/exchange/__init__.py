"""Other people's files, in and out. Nothing in them is ever unpickled or evaluated."""
