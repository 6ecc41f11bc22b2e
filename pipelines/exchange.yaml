# Daily exchange rates of eight currencies: a public benchmark in the FT-Crossformer paper.
#
# It expects exchange_rate.csv, with a `date` column and a column for each series, from
# the data sets that github.com/thuml/Autoformer links to.
#
#   BENCHMARK_DATA=folder wqgeo benchmark pipeline.yaml --protocol paper
name: exchange

observations:
  - path: ${BENCHMARK_DATA:-data}/exchange_rate.csv
    timezone: UTC                   # the file states none
    variable: value                 # each column is taken as a station

quality: off

cube:
  steps: [1D]

forecast:
  targets: [value]
  horizon: 96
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
  horizons: [96, 192, 336, 720]
  seeds: [0, 1, 2]
  metrics: [mse, mae]
  published:
    - source: "FT-Crossformer, table 1"
      figures:
        ft_crossformer: {96: [0.079, 0.204], 192: [0.174, 0.301], 336: [0.311, 0.413], 720: [0.857, 0.69]}
        crossformer: {96: [0.231, 0.363], 192: [0.525, 0.551], 336: [0.994, 0.806], 720: [1.151, 0.999]}
        itransformer: {96: [0.089, 0.216], 192: [0.186, 0.312], 336: [0.337, 0.431], 720: [0.898, 0.699]}
        dlinear: {96: [0.088, 0.218], 192: [0.176, 0.315], 336: [0.313, 0.427], 720: [0.869, 0.695]}
