name: beijing
timezone: Asia/Shanghai
stations: ../stations/beijing.csv

observations:
  - path: ${BEIJING_DATA:-data}/do_dates_repaired.csv
    variables: {do_mg_l: dissolved_oxygen}
    keep: "interpolated == 0"

grids:
  precipitation:
    path: ${BEIJING_DATA:-data}/precip_2019_2021.nc
    units: mm/h
    interval: 4h
    stamp: start

cube:
  steps: [4h, 8h, 1D]
  end: 2022-01-01T08:00
  bounds: [113.4, 36.0, 119.9, 42.7]

forecast:
  targets: [dissolved_oxygen]
  horizon: 3D
  model: xfmnet

alerts:
  - {variable: dissolved_oxygen, below: 5, within: 48h, probability: 0.3}
