# The LVK's GWTC-3 analysis of binary black holes: a power law and a peak, in Planck's 2015 cosmology.
fit:
  model: {rate: power-law}
priors:
  H0: 67.74
  Om0: 0.3075
  alpha: [-4, 12]
  beta: [-2, 7]
  delta_m: [0, 10]
  m_low: [2, 10]
  m_high: [35, 100]
  mu_g: [20, 50]
  sigma_g: [1, 10]
  lambda_g: [0, 1]
  gamma: [-10, 10]
  R0: [0.1, 1000]
