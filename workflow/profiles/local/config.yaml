cores: all
scheduler: greedy
rerun-incomplete: true
# Not `code`: a new checkout or install dates every script anew, and would redo finished work.
rerun-triggers: [mtime, params, input]
