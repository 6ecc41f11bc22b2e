# The XFMNet paper's BJ set exactly as it was released, to reproduce that paper's table.
#
# DO NOT FORECAST WITH THIS: it keeps the four defects that the `beijing` pipeline repairs. That file also says
# where to get the data.
#
#   BEIJING_DATA=folder wqgeo benchmark pipeline.yaml --protocol paper
name: beijing_published
stations: ../stations/beijing.csv

observations:
  - path: ${BEIJING_DATA:-data}/BJ.csv
    variable: dissolved_oxygen
    timezone: UTC                   # the authors join equal stamps
    time_format: "%Y/%m/%d %H:%M"

grids:
  precipitation:
    path: "${BEIJING_DATA:-data}/data_tif_BJ*/**/{time:%Y-%m-%d %H_%M_%S}.tif"
    timezone: UTC
    units: mm/h
    interval: 4h
    stamp: start
    nodata: -9999.9                 # the frames of 2022 do not declare it

quality: off

cube:
  steps: [4h]
  bounds: [113.4, 36.0, 119.9, 42.7]

forecast:
  targets: [dissolved_oxygen]
  horizon: 192
  lookback: 48
  model: xfmnet

benchmark:
  models: [xfmnet, timekan, filterts, msgnet, itransformer, xfmnet_cda, xfmnet_mbt, xfmnet_lmf, xfmnet_tfn]
  horizons: [192, 264, 336, 480, 720]
  ablations: [no_imagery]           # or: all
  seeds: [0, 1, 2]                  # the paper has 20
  metrics: [mse, mae]
  published:
    - source: "XFMNet, table 1"
      figures:
        timekan: {192: [1.089, 0.782], 264: [1.141, 0.803], 336: [1.165, 0.818], 480: [1.464, 0.92], 720: [1.371, 0.905]}
        filterts: {192: [1.057, 0.767], 264: [1.121, 0.794], 336: [1.153, 0.812], 480: [1.225, 0.844], 720: [1.37, 0.903]}
        itransformer: {192: [1.089, 0.78], 264: [1.148, 0.804], 336: [1.176, 0.822], 480: [1.243, 0.85], 720: [1.389, 0.909]}
        xfmnet: {192: [0.867, 0.721], 264: [0.882, 0.727], 336: [0.929, 0.746], 480: [0.924, 0.747], 720: [0.907, 0.744]}
