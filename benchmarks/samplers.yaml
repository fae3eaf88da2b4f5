# The samplers side by side, on about 1,100 events:
#   python benchmarks/challenge.py DIR --paper-like --config benchmarks/samplers.yaml

observing_time_yr: 0.11
snr_floor: 60
snr_cuts: [60]
methods: [mc]
fixed_Om0:
pe:
  samples: 500
injections:
  count: 1_500_000
variants:
  emcee: {fit: {sampler: emcee}}
  pocomc: {fit: {sampler: pocomc}}
  uncompressed: {fit: {compress: false}}
