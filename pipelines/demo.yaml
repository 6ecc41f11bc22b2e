# A SIMULATED river basin. `wqgeo demo` and `wqgeo init --from demo` write the files that this reads.
name: demo
simulated: true              # labels the cube, the models, the forecasts and the report
timezone: Europe/Berlin      # where days begin, and how times are shown
stations: stations.csv
catchments: catchments.gpkg  # nested, which also says which station flows to which

observations:
  - path: "sondes/{station}.csv"
    timezone: "+01:00"       # the loggers ignore summer time
    variables:
      do_mg_l: dissolved_oxygen
      turbidity_ntu: turbidity
      temp_f: {name: water_temperature, units: degF}

grids:
  precipitation:
    path: rain/*.nc          # the files give the units, a rate
    interval: 2h
    stamp: start
  rain_forecast:             # `auto` reads this; try --set forecast.model=auto
    path: rain_forecasts.nc
    issued: issued           # the variable that holds each run's time
    interval: 2h
    stamp: start
    latency: 4h

cube:
  steps: [4h, 1D]

forecast:
  targets: [dissolved_oxygen, turbidity]
  inputs: [catchment_precipitation]
  horizon: 2D
  lookback: 4D
  model: {name: xfmnet, epochs: 5}

standard: gb3838             # water classes, here by oxygen alone

alerts:
  - {variable: dissolved_oxygen, below: 5, within: 48h, probability: 0.3}
  - {variable: turbidity, above: 50, within: 24h, probability: 0.5}
