# A peak that moves with redshift, fitted as such and as a fixed one:
#   sirenmdc run benchmarks/moving-peak.yaml --out DIR

observing_time_yr: 0.19
snr_floor: 60
snr_cuts: [60]
methods: [mc]
blind: false
fiducial:
  model: {mass: moving-peak}
  values:
    {H0: 64.8, Om0: 0.23, alpha: 3.4, beta: 1.1, delta_m: 4.8, m_low: 5.1, m_high: 87, mu_g: 36.44,
     sigma_g: 3.6, lambda_g: 0.04, gamma: 2.7, kappa: 3, z_p: 2, R0: 19.66, mu_z: 3}
variants:
  fixed-peak: {fit: {model: {mass: power-law-peak}}}
fixed_Om0:
pe: {samples: 1000}
injections: {count: 3e6}
fit: {effective_samples: 300}
