# Weekly influenza-like illness in the United States: a public benchmark in the FT-Crossformer paper.
#
# It expects national_illness.csv, with a `date` column and a column for each series, from
# the data sets that github.com/thuml/Autoformer links to.
#
#   BENCHMARK_DATA=folder wqgeo benchmark pipeline.yaml --protocol paper
name: ili

observations:
  - path: ${BENCHMARK_DATA:-data}/national_illness.csv
    timezone: UTC                   # the file states none
    variable: value                 # each column is taken as a station

quality: off

cube:
  steps: [7D]

forecast:
  targets: [value]
  horizon: 24
  lookback: 96
  model: ft_crossformer
  split: [0.7, 0.1, 0.2]

benchmark:
  models:
    # The rate, and summing the differences up again, were chosen on the validation rows of ILI and ETTh1.
    - {name: ft_crossformer, learning_rate: 0.001, integrate: true}
    - {name: crossformer, learning_rate: 0.001}
    - itransformer
    - dlinear
  horizons: [24, 36, 48, 60]
  seeds: [0, 1, 2]
  metrics: [mse, mae]
  ablations: [no_fdw, no_dtim, no_dseta]
  published:
    - source: "FT-Crossformer, table 1"
      figures:
        ft_crossformer: {24: [2.002, 0.863], 36: [2.075, 0.887], 48: [2.089, 0.897], 60: [2.117, 0.927]}
        crossformer: {24: [3.702, 1.263], 36: [3.732, 1.251], 48: [4.166, 1.333], 60: [4.664, 1.426]}
        itransformer: {24: [2.332, 1.036], 36: [2.238, 1.015], 48: [2.213, 1.013], 60: [2.251, 1.034]}
        dlinear: {24: [2.94, 1.205], 36: [2.826, 1.184], 48: [2.677, 1.155], 60: [3.011, 1.245]}
    - source: "FT-Crossformer, table 2"
      figures:
        ft_crossformer no_fdw: {24: [2.034, 0.887], 36: [2.088, 0.899], 48: [2.153, 0.919], 60: [2.217, 0.959]}
        ft_crossformer no_dtim: {24: [2.677, 1.157], 36: [2.816, 1.174], 48: [2.93, 1.195], 60: [3.011, 1.245]}
        ft_crossformer no_dseta: {24: [2.287, 1.047], 36: [2.387, 1.06], 48: [2.497, 1.115], 60: [2.509, 1.133]}
