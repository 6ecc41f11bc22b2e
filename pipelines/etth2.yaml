# Loads and oil temperature of a second electricity transformer: a public benchmark in the FT-Crossformer paper.
#
# It expects ETTh2.csv, with a `date` column and a column for each series, from
# github.com/zhouhaoyi/ETDataset (CC BY-ND 4.0). For ETTm1 and ETTm2, use steps of 15min and four times the rows.
#
#   BENCHMARK_DATA=folder wqgeo benchmark pipeline.yaml --protocol paper
name: etth2

observations:
  - path: ${BENCHMARK_DATA:-data}/ETTh2.csv
    timezone: UTC                   # the file states none
    variable: value                 # each column is taken as a station

quality: off

cube:
  steps: [1h]

forecast:
  targets: [value]
  horizon: 96
  lookback: 96
  model: ft_crossformer
  split: [0.7, 0.1, 0.2]   # probably FT-Crossformer's; its rivals' figures are on [8640, 2880, 2880]

benchmark:
  models:
    # The rate, and summing the differences up again, were chosen on the validation rows of ILI and ETTh1.
    - {name: ft_crossformer, learning_rate: 0.001, integrate: true}
    - {name: crossformer, learning_rate: 0.001}
    - itransformer
    - dlinear
  horizons: [96, 192, 336, 720]
  seeds: [0, 1, 2]
  metrics: [mse, mae]
  ablations: [no_fdw, no_dtim, no_dseta]
  published:
    - source: "FT-Crossformer, table 1"
      figures:
        ft_crossformer: {96: [0.177, 0.287], 192: [0.216, 0.315], 336: [0.263, 0.36], 720: [0.301, 0.382]}
        crossformer: {96: [0.259, 0.375], 192: [0.274, 0.368], 336: [0.301, 0.419], 720: [0.489, 0.509]}
        itransformer: {96: [0.297, 0.349], 192: [0.38, 0.398], 336: [0.423, 0.432], 720: [0.43, 0.447]}
        dlinear: {96: [0.295, 0.352], 192: [0.452, 0.462], 336: [0.504, 0.49], 720: [0.577, 0.538]}
    - source: "FT-Crossformer, table 2"
      figures:
        ft_crossformer no_fdw: {96: [0.187, 0.297], 192: [0.228, 0.325], 336: [0.28, 0.376], 720: [0.324, 0.403]}
        ft_crossformer no_dtim: {96: [0.297, 0.354], 192: [0.454, 0.464], 336: [0.506, 0.492], 720: [0.587, 0.548]}
        ft_crossformer no_dseta: {96: [0.224, 0.29], 192: [0.36, 0.368], 336: [0.399, 0.397], 720: [0.446, 0.432]}
