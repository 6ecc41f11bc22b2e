# Total phosphorus at six automatic stations in Guangdong: the DSC-SDP-TF paper's study.
#
# The data are not public. This expects data/guangdong.csv with a row for each station and time from 2017 to 2023,
# and the columns time, station and the sixteen below. Remove from both lists any that your file lacks.
#
#   wqgeo benchmark pipeline.yaml --protocol paper
name: guangdong
timezone: Asia/Shanghai
stations: ../stations/guangdong.csv # names only: the paper gives no coordinates

observations:
  - path: data/guangdong.csv
    timezone: "+08:00"
    variables:
      [total_phosphorus,
      water_temperature, dissolved_oxygen, conductivity, turbidity, permanganate_index, ammonia_nitrogen, ph,
      total_lead, copper, zinc, cadmium, cyanide, volatile_phenols, petroleum, cyanobacteria]

cube:
  steps: [1D]                       # the sensors report every 2 or 4 hours, and the paper's horizons are days

forecast:
  targets: [total_phosphorus]
  inputs:
    [water_temperature, dissolved_oxygen, conductivity, turbidity, permanganate_index, ammonia_nitrogen, ph,
    total_lead, copper, zinc, cadmium, cyanide, volatile_phenols, petroleum, cyanobacteria]
  horizon: 5
  lookback: 60
  model: {name: dsc_sdp_tf, max_missing: 0.7, min_correlation: 0.05}
  split: [2022-01-01, 2023-01-01]

benchmark:
  models: [dsc_sdp_tf, dsc_tf, sdp_tf, transformer]
  options: {max_missing: 0.7, min_correlation: 0.05}
  horizons: [1, 5, 10]
  metrics: [rmse, mae, mape]        # the paper's pass mark for the first two is 0.01 mg/L
  scale: physical
  paper: {constant_run: 3D}
  published:
    - source: "DSC-SDP-TF, section 2.1"
      metrics: [rmse, mae]
      figures:
        dsc_sdp_tf: {1: [0.0053, 0.0044], 5: [0.0082, 0.0069]}
