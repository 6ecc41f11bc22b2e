# Dissolved oxygen at six river and reservoir stations near Beijing, with satellite rain: the XFMNet paper's BJ set.
#
# The data are not part of wqgeo. Get them from the paper's authors, who state no licence:
#
#   git clone https://github.com/ZiqiWang0312/Stepwise-Fusion
#   git -C Stepwise-Fusion checkout d8185fe
#   export BEIJING_DATA=$PWD/Stepwise-Fusion/data     # holds BJ.csv and data_tif_BJ, unpacked or as an archive
#   wqgeo run pipeline.yaml --as-of 2021-12-30
#
# The release has four defects, which the keys marked REPAIR put right.
name: beijing
timezone: Asia/Shanghai
stations: ../stations/beijing.csv   # approximate, to about 10 km: the release has no positions

observations:
  - path: ${BEIJING_DATA:-data}/BJ.csv
    variable: dissolved_oxygen      # a column for each station
    timezone: "+08:00"              # REPAIR: oxygen is on Beijing time and rain on UTC (both inferred)
    time_format: ["%Y/%d/%m %H:%M", "%Y/%m/%d %H:%M"]   # REPAIR: where the day is 12 or less, it comes before the month
    drop_interpolated: true         # REPAIR: 19% of the values are straight-line fills

grids:
  precipitation:
    path: "${BEIJING_DATA:-data}/data_tif_BJ*/**/{time:%Y-%m-%d %H_%M_%S}.tif"
    timezone: UTC
    units: mm/h                     # inferred: one snapshot, taken as the rate over its four hours
    interval: 4h
    stamp: start
    end: 2022-01-01T00:00Z          # REPAIR: the frames of 2022 are wrongly placed

cube:
  steps: [4h, 8h, 1D]
  end: 2022-01-01T00:00Z            # with the rain
  bounds: [113.4, 36.0, 119.9, 42.7]   # the whole frame, as in the paper

forecast:
  targets: [dissolved_oxygen]
  horizon: 3D
  model: xfmnet

standard: {name: gb3838, lakes: huairoushuiku}   # by oxygen alone here

alerts:
  - {variable: dissolved_oxygen, below: 5, within: 48h, probability: 0.3}
