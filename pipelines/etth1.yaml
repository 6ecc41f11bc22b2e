# Loads and oil temperature of an electricity transformer: a public benchmark in the FT-Crossformer paper.
#
# It expects ETTh1.csv, with a `date` column and a column for each series, from
# github.com/zhouhaoyi/ETDataset (CC BY-ND 4.0). For ETTm1 and ETTm2, use steps of 15min and four times the rows.
#
#   BENCHMARK_DATA=folder wqgeo benchmark pipeline.yaml --protocol paper
name: etth1

observations:
  - path: ${BENCHMARK_DATA:-data}/ETTh1.csv
    timezone: UTC                   # the file states none
    variable: value                 # each column is taken as a station

quality: off

cube:
  steps: [1h]

forecast:
  targets: [value]
  horizon: 24
  lookback: 96
  model: ft_crossformer
  split: [8640, 2880, 2880]   # 12, 4 and 4 months; the rest is not used

benchmark:
  models:
    # The rate, and summing the differences up again, were chosen on the validation rows of ILI and ETTh1.
    - {name: ft_crossformer, learning_rate: 0.001, integrate: true}
    - {name: crossformer, learning_rate: 0.001}
    - itransformer
    - dlinear
  horizons: [24, 48, 96, 168, 336, 720]
  seeds: [0, 1, 2]
  metrics: [mse, mae]
  published:
    - source: "FT-Crossformer, table 1"
      figures:
        ft_crossformer: {24: [0.294, 0.341], 48: [0.337, 0.365], 168: [0.404, 0.421], 336: [0.456, 0.442], 720: [0.487, 0.468]}
        crossformer: {24: [0.306, 0.367], 48: [0.352, 0.384], 168: [0.434, 0.443], 336: [0.581, 0.555], 720: [0.608, 0.575]}
        itransformer: {24: [0.304, 0.359], 48: [0.346, 0.379], 168: [0.428, 0.429], 336: [0.49, 0.462], 720: [0.519, 0.493]}
        dlinear: {24: [0.312, 0.355], 48: [0.352, 0.383], 168: [0.416, 0.43], 336: [0.481, 0.452], 720: [0.509, 0.516]}
    - source: the repositories of TimeKAN, FilterTS, MSGNet and FreqCycle
      figures:
        timekan: {96: [0.367, 0.395]}
        freqcycle: {96: [0.37, 0.392]}
        filterts: {96: [0.375, 0.391]}
        timemixer: {96: [0.384, 0.398]}
        timesnet: {96: [0.384, 0.402]}
        dlinear: {96: [0.386, 0.4]}
        itransformer: {96: [0.386, 0.405]}
        msgnet: {96: [0.39, 0.411]}
        fedformer: {96: [0.395, 0.424]}
        crossformer: {96: [0.423, 0.448]}
        autoformer: {96: [0.449, 0.459]}
        informer: {96: [0.865, 0.713]}
