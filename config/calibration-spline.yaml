# For `sirenmdc calibrate CONFIG`: small open challenges whose mass spectrum is a spline. Each is
# drawn from these priors and from the smoothness prior, and is fitted with them.

observing_time_yr: 0.03
snr_floor: 60
snr_cuts: [60]
methods: [mc]
seed: 0
blind: false

fiducial:
  model:
    mass: {name: spline, knots: 12}
calibration:
  challenges: 50
pe:
  samples: 1000
injections:
  count: 1_000_000
fit:
  effective_samples: 200

priors:
  H0: [55, 80]
  Om0: [0.2, 0.4]
  alpha: [2.8, 3.4]
  beta: [0, 2]
  delta_m: [3, 6]
  m_low: [4, 6]
  m_high: [75, 100]
  mass_knot_log_scale: [-1.5, -0.5]
  gamma: [2.0, 3.4]
  kappa: [2, 4]
  z_p: [1.5, 2.5]
  R0: [15, 25]
