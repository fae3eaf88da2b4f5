cores: all
scheduler: greedy
