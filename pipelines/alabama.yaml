# Hourly dissolved oxygen at five USGS gauges in Alabama, with IMERG rain: the XFMNet paper's Ala set.
#
# The readings are fetched from USGS. It also expects half-hourly IMERG files (GPM_3IMERGHH, from NASA's GES DISC)
# under their own names in imerg/. The paper says "three years" and not which, so the dates below are a choice.
#
#   wqgeo benchmark pipeline.yaml --protocol paper
name: alabama
timezone: America/Chicago
stations: ../stations/alabama.csv   # ids only: the positions come with the readings

observations:
  - usgs: {sites: ["02423130", "02423160", "02423496", "02423555", "02423647"]}
    variables: {00300: dissolved_oxygen}

grids:
  precipitation:
    path: ${ALABAMA_DATA:-.}/imerg/*.HDF5
    product: imerg

cube:
  steps: [1h]
  start: 2020-01-01
  end: 2023-01-01

forecast:
  targets: [dissolved_oxygen]
  horizon: 120
  lookback: 48
  model: xfmnet

benchmark:
  models: [xfmnet, timekan, filterts, msgnet, itransformer, xfmnet_cda, xfmnet_mbt, xfmnet_lmf, xfmnet_tfn]
  horizons: [120, 156, 192, 264, 336]
  ablations: [no_imagery]
  seeds: [0, 1, 2]
  metrics: [mse, mae]
  paper: {fill: linear}             # the paper is silent; its BJ set is filled this way
  published:
    - source: "XFMNet, table 1"
      figures:
        timekan: {120: [1.356, 0.705], 156: [1.39, 0.717], 192: [1.418, 0.728], 264: [1.433, 0.744], 336: [1.417, 0.747]}
        filterts: {120: [0.947, 0.593], 156: [1.013, 0.616], 192: [1.058, 0.632], 264: [1.148, 0.666], 336: [1.204, 0.687]}
        itransformer: {120: [1.221, 0.663], 156: [1.249, 0.676], 192: [1.306, 0.693], 264: [1.342, 0.712], 336: [1.389, 0.728]}
        xfmnet: {120: [0.911, 0.574], 156: [0.987, 0.607], 192: [0.925, 0.589], 264: [1.032, 0.639], 336: [0.976, 0.632]}
