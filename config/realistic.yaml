# The paper preset in a less kind universe: richer masses, detectors that sleep, a sky that lenses.
# docs/config.md describes every setting.

observing_time_yr: 1
network: et-2l  # or join sites, as in et-triangle+ce-40km
duty_cycle: 0.85  # the share of the time that each interferometer is up, by itself
lensing: true
snr_floor: 20  # sources observed above this S/N are sealed; fixed at the draw
snr_cuts: [60]  # a catalogue for each; add more at any time, down to the floor
methods: [mc]
seed: 0  # drives the public stages only; the secret seed comes from the operating system

blind: true  # false makes an open training challenge: no key, and reproducible from the seed
custodian:
  public_key:  # custodian.pub from `sirenmdc keygen`, or a list of them
  folder:  # where the envelope is delivered; by default outbox/ in the challenge's folder
  mail:  # to mail it too: {to: [...], sender: ..., host: ..., user: ...}

fiducial:
  model: {mass: broken-two-peaks}  # the main fit has this model too

pe:
  samples: 5000  # for each event
injections:
  count: 50_000_000
fit:
  effective_samples: 400

# Priors that differ from the defaults: uniform, as  H0: [40, 120];  fixed, as  kappa: 3;
# or Gaussian, as  Om0: {mean: 0.3, sigma: 0.01}
priors:

# Named fits beside the main one. To see what lensing does, add  unlensed: {fit: {lensing: false}}
variants:
  spline:
    # The knots resolve the narrow peak near 10 solar masses. These masses have no cutoff below 300.
    fit: {model: {mass: {name: spline, knots: 40, span: [4, 100]}}}
    priors: {m_high: 300}
fixed_Om0:  # of one more mc fit, for the report's last two figures; leave empty for none
