# The size of the study, by its own recipe: GWFAST, and Gaussians at the truth sampled by emcee,
# fitted with pocoMC.
# Those posteriors bias the fit, and show true detector-frame values. It takes many hours.
# docs/config.md describes every setting.

observing_time_yr: 1
snr_floor: 60  # sources observed above this S/N are sealed; fixed at the draw
snr_cuts: [60, 75]  # a catalogue for each; add more at any time, down to the floor
methods: [mc, kde, latent]
seed: 0  # drives the public stages only; the secret seed comes from the operating system

blind: true  # false makes an open training challenge: no key, and reproducible from the seed
custodian:
  public_key:  # custodian.pub from `sirenmdc keygen`, or a list of them
  folder:  # where the envelope is delivered; by default outbox/ in the challenge's folder
  mail:  # to mail it too: {to: [...], sender: ..., host: ..., user: ...}

snr:
  backend: gwfast
pe:
  model: fisher_at_truth
  sampler: emcee  # native draws the same posterior far faster
  samples: 5000  # for each event
injections:
  count: 50_000_000
fit:
  sampler: pocomc  # needs the extra: sirenmdc[pocomc]
  latent_sampler: nuts
  event_guard: true  # Eq. 14 and 15 of the study, as a veto

# Priors that differ from the defaults: uniform, as  H0: [40, 120];  fixed, as  kappa: 3;
# or Gaussian, as  Om0: {mean: 0.3, sigma: 0.01}
priors:

# Named fits beside the main ones, such as  bao: {priors: {Om0: {mean: 0.3, sigma: 0.01}}}
variants:
fixed_Om0: 0.3  # of one more mc fit, for the report's last two figures; leave empty for none
