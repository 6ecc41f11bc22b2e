# Hourly chlorophyll at a mooring in Carquinez Strait, San Francisco Bay: the FT-Crossformer paper's estuary case.
#
# The readings are fetched from NOAA CoastWatch's ERDDAP. That server has not been tried, and only `chl` is named in
# the paper: check the other column names against the data set's page. To use a download instead, replace `erddap`
# with `path: data/rtcctdCMAysi.csv`.
#
#   wqgeo analyze pipeline.yaml      # the paper's split has means of 1.99 and 2.58 µg/L, and a KS statistic of 0.287
#   wqgeo benchmark pipeline.yaml --protocol paper
name: carquinez
timezone: America/Los_Angeles
stations: ../stations/carquinez.csv

observations:
  - erddap: {server: "https://coastwatch.pfeg.noaa.gov/erddap", dataset: rtcctdCMAysi}
    station: {id: carquinez}
    variables:
      chl: chlorophyll
      temperature: water_temperature
      salinity: salinity
      turbidity: turbidity
      dissolved_oxygen: dissolved_oxygen
      ph: ph

cube:
  steps: [1h]
  start: 2016-09-01
  end: 2019-08-02                   # 25,560 rows, as in the paper

forecast:
  targets: [chlorophyll]
  inputs: [water_temperature, salinity, turbidity, dissolved_oxygen, ph]
  horizon: 24
  lookback: 96
  model: ft_crossformer             # the paper does not give its split, so this is the default

benchmark:
  models: [{name: ft_crossformer, integrate: true}, crossformer]
  ablations: [no_fdw, no_dtim]
  seeds: [0, 1]
  metrics: [mse, mae]
  paper:
    fill: linear                    # the paper is silent, and its record has no gaps
    options: {learning_rate: 0.001}
  published:
    - source: "FT-Crossformer, table 3"
      figures:
        ft_crossformer: {24: [0.1848, 0.3002]}
        ft_crossformer no_fdw: {24: [0.1873, 0.3034]}
        ft_crossformer no_dtim: {24: [0.1925, 0.3027]}
        crossformer: {24: [0.1912, 0.305]}
