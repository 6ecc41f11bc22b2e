# Twelve process variables of an anaerobic-anoxic-oxic plant, every ten minutes: the FT-Crossformer paper's second case.
#
# The data are not public, and the paper does not place the plant. This expects data/wastewater.csv with a `time`
# column and the twelve below.
#
#   wqgeo benchmark pipeline.yaml --protocol paper
name: wastewater
timezone: UTC                       # set both zones to the plant's

observations:
  - path: data/wastewater.csv
    timezone: UTC
    station: {id: plant}
    variables: &all
      [influent_cod, influent_ammonia, influent_phosphorus, influent_nitrogen, influent_ph, influent_flow,
      influent_temperature, nitrate, effluent_cod, effluent_ammonia, effluent_phosphorus, effluent_nitrogen]

cube:
  steps: [10min]

forecast:
  targets: *all
  horizon: 24
  lookback: 96
  model: ft_crossformer

benchmark:
  # With the neuralforecast extra, add autoformer and informer.
  models:
    - {name: ft_crossformer, learning_rate: 0.001, integrate: true}
    - {name: crossformer, learning_rate: 0.001}
    - itransformer
  together: true
  horizons: [24, 48, 96, 168, 336]
  seeds: [0, 1, 2]
  metrics: [mse, mae]
  published:
    - source: "FT-Crossformer, table 4"
      figures:
        ft_crossformer: {24: [0.19, 0.248], 48: [0.273, 0.322], 96: [0.314, 0.358], 168: [0.367, 0.398], 336: [0.491, 0.462]}
        itransformer: {24: [0.227, 0.298], 48: [0.313, 0.347], 96: [0.339, 0.397], 168: [0.392, 0.415], 336: [0.535, 0.491]}
        crossformer: {24: [0.416, 0.48], 48: [0.647, 0.619], 96: [0.855, 0.747], 168: [1.423, 0.993], 336: [1.643, 1.001]}
        autoformer: {24: [0.412, 0.445], 48: [0.471, 0.492], 96: [0.498, 0.519], 168: [0.551, 0.538], 336: [0.603, 0.569]}
        informer: {24: [1.601, 1.081], 48: [2.034, 1.214], 96: [2.338, 1.307], 168: [2.512, 1.338], 336: [2.63, 1.385]}
