# For `sirenmdc calibrate`: small open challenges of about 300 events, each drawn from these
# priors and fitted with them.

observing_time_yr: 0.03
snr_floor: 60
snr_cuts: [60]
methods: [mc]
seed: 0
blind: false

calibration:
  challenges: 100
pe:
  samples: 1000
injections:
  count: 1_000_000
fit:
  effective_samples: 200

priors:
  H0: [55, 80]
  Om0: [0.2, 0.4]
  alpha: [3.0, 3.8]
  beta: [0, 2]
  delta_m: [3, 6]
  m_low: [4, 6]
  m_high: [75, 100]
  mu_g: [32, 38]
  sigma_g: [2, 5]
  lambda_g: [0.02, 0.06]
  gamma: [2.0, 3.4]
  kappa: [2, 4]
  z_p: [1.5, 2.5]
  R0: [15, 25]
