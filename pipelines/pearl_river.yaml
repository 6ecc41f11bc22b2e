# Nine indicators at 37 stations in the Pearl River Delta, every four hours: the HarmonicFormer paper's study.
#
# The data are not public, and the paper neither names nor places its stations. This expects data/pearl_river.csv
# with a row for each station and time, and the columns time, station and the nine below, in mg/L, °C, µS/cm and NTU.
#
#   wqgeo benchmark pipeline.yaml --protocol paper
name: pearl_river
timezone: Asia/Shanghai
# With a `stations` file, or `links: {upper: lower}`, the graph networks use those. Otherwise they use correlations.

observations:
  - path: data/pearl_river.csv
    timezone: "+08:00"
    variables: [water_temperature, ph, dissolved_oxygen, ammonia_nitrogen, total_nitrogen, total_phosphorus,
                conductivity, permanganate_index, turbidity]

cube:
  steps: [4h]

forecast:
  targets: [dissolved_oxygen]
  horizon: 24
  lookback: 96
  model: harmonicformer

benchmark:
  # With the neuralforecast extra, add timesnet and autoformer.
  models: [harmonicformer, phaseformer, freqcycle, dlinear, graph_wavenet, astgcn, stgcn]
  targets: [water_temperature, ph, dissolved_oxygen, ammonia_nitrogen, total_nitrogen, total_phosphorus,
            conductivity, permanganate_index, turbidity]
  horizons: [24, 48, 96, 192, 336, 720]
  seeds: [2021]
  metrics: [mse, mae, rmse, rrse, gpi]   # the paper's RSE figures fit rrse, and its formula is rse
  paper:
    fill: linear
    winsorize: 3
    options: {learning_rate: 0.0001, schedule: plateau, batch_size: 32, epochs: 10, patience: 3, loss: mse}
  published:
    - source: "HarmonicFormer, table 2"
      target: ammonia_nitrogen
      figures:
        harmonicformer:
          24: [0.264, 0.2743]
          48: [0.3333, 0.3186]
          96: [0.4401, 0.374]
          192: [0.594, 0.4451]
          336: [0.7348, 0.5082]
          720: [0.8235, 0.552]
    - source: "HarmonicFormer, table 2"
      target: total_nitrogen
      figures:
        harmonicformer:
          24: [0.2044, 0.2607]
          48: [0.236, 0.2919]
          96: [0.2793, 0.3308]
          192: [0.3426, 0.3806]
          336: [0.4138, 0.4272]
          720: [0.5419, 0.4946]
    - source: "HarmonicFormer, table 2"
      target: dissolved_oxygen
      figures:
        harmonicformer:
          24: [0.1515, 0.2462]
          48: [0.1966, 0.2852]
          96: [0.2727, 0.3433]
          192: [0.3853, 0.4172]
          336: [0.5119, 0.4927]
          720: [0.7445, 0.6277]
    - source: "HarmonicFormer, table 2"
      target: permanganate_index
      figures:
        harmonicformer:
          24: [0.2527, 0.2944]
          48: [0.3043, 0.3286]
          96: [0.3701, 0.3697]
          192: [0.4612, 0.4228]
          336: [0.5435, 0.4661]
          720: [0.7626, 0.5631]
    - source: "HarmonicFormer, table 2"
      target: total_phosphorus
      figures:
        harmonicformer:
          24: [0.1699, 0.2454]
          48: [0.1988, 0.2738]
          96: [0.2463, 0.3127]
          192: [0.3144, 0.3619]
          336: [0.363, 0.3975]
          720: [0.4345, 0.451]
    - source: "HarmonicFormer, table 2"
      target: ph
      figures:
        harmonicformer:
          24: [0.2338, 0.2816]
          48: [0.2938, 0.3255]
          96: [0.3905, 0.3873]
          192: [0.5425, 0.4696]
          336: [0.7001, 0.544]
          720: [0.932, 0.6466]
    - source: "HarmonicFormer, table 2"
      target: turbidity
      figures:
        harmonicformer:
          24: [0.2836, 0.3111]
          48: [0.3271, 0.3427]
          96: [0.3799, 0.3816]
          192: [0.4297, 0.4166]
          336: [0.4525, 0.4346]
          720: [0.5239, 0.4805]
    - source: "HarmonicFormer, table 2"
      target: water_temperature
      figures:
        harmonicformer:
          24: [0.0268, 0.1035]
          48: [0.0402, 0.131]
          96: [0.0613, 0.1642]
          192: [0.1098, 0.237]
          336: [0.1901, 0.3226]
          720: [0.4059, 0.4905]
    - source: "HarmonicFormer, table 2"
      target: conductivity
      figures:
        harmonicformer:
          24: [0.2385, 0.251]
          48: [0.2697, 0.2847]
          96: [0.3149, 0.3244]
          192: [0.399, 0.39]
          336: [0.4792, 0.4494]
          720: [0.6532, 0.5393]
