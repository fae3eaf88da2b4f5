# GWFAST's environment, for machines that cannot build it on first use. Where there is a network:
#   conda env create --prefix DIR --file envs/gwfast.yaml
# and then, wherever sirenmdc runs:
#   export SIRENMDC_GWFAST_PYTHON=DIR/bin/python
channels: [conda-forge]
dependencies:
  - python=3.11
  - pip
  - pip:
      - gwfast==1.1.2
      - astropy==6.0.1
      - jax==0.4.30
      - jaxlib==0.4.30
      - ml-dtypes==0.4.1
      - numpy==1.26.4
      - scipy==1.13.1
