cores: all
rerun-incomplete: true
scheduler: greedy
quiet: [rules, host]
