# Four daily indicators at the Xiduan Village reservoir, Henan: the TA-Bi-GRU paper's study.
#
# The data are not public. This expects data/xiduan.csv with the columns date, DOX, pH, NH3N and TN, in mg/L.
#
#   wqgeo benchmark pipeline.yaml --protocol paper
name: xiduan
timezone: Asia/Shanghai
stations: ../stations/xiduan.csv    # no position: the paper gives only a box 60 km wide

observations:
  - path: data/xiduan.csv
    station: {id: xiduan}
    variables: {DOX: dissolved_oxygen, pH: ph, NH3N: ammonia_nitrogen, TN: total_nitrogen}

cube:
  steps: [1D]

forecast:
  targets: [dissolved_oxygen, ph, ammonia_nitrogen, total_nitrogen]
  horizon: 7
  model: ta_bi_gru
  # The paper's 635 and 150 of 785 days, with the last 15% of the first for validation. For its training shares of
  # 30, 50 and 70%, use [0.255, 0.045, 0.7], [0.425, 0.075, 0.5] and [0.595, 0.105, 0.3].
  split: [0.688, 0.1208, 0.1912]

benchmark:
  models: [ta_bi_gru, gru, bi_gru, ta_gru, cnn_lstm, deeptcn_lstm]
  horizons: [1, 7, 10, 15, 30]
  metrics: [mse, mae, r2]
  scale: physical
  paper: {fill: lagrange}
  published:                        # no targets: ammonia's MSE and R² imply a spread that its range does not allow
    - source: "TA-Bi-GRU, tables 4 and 6"
      target: dissolved_oxygen
      metrics: [mse, mae, r2]
      figures:
        ta_bi_gru:
          1: [0.072, 0.159, 0.932]
          7: [0.115, 0.218, 0.858]
          10: [0.158, 0.263, 0.762]
          15: [0.22, 0.328, 0.715]
          30: [0.295, 0.385, 0.585]
    - source: "TA-Bi-GRU, tables 4 and 6"
      target: ph
      metrics: [mse, mae, r2]
      figures:
        ta_bi_gru:
          1: [0.01, 0.0217, 0.909]
          7: [0.017, 0.0342, 0.83]
          10: [0.026, 0.0435, 0.74]
          15: [0.041, 0.0548, 0.647]
          30: [0.062, 0.0682, 0.52]
    - source: "TA-Bi-GRU, tables 4 and 6"
      target: ammonia_nitrogen
      metrics: [mse, mae, r2]
      figures:
        ta_bi_gru:
          1: [0.011, 0.0072, 0.917]
          7: [0.019, 0.0151, 0.845]
          10: [0.027, 0.0208, 0.783]
          15: [0.039, 0.0285, 0.693]
          30: [0.055, 0.0372, 0.545]
    - source: "TA-Bi-GRU, tables 4 and 6"
      target: total_nitrogen
      metrics: [mse, mae, r2]
      figures:
        ta_bi_gru:
          1: [0.0026, 0.0325, 0.964]
          7: [0.0218, 0.0502, 0.893]
          10: [0.0305, 0.0658, 0.804]
          15: [0.0458, 0.0825, 0.68]
          30: [0.0638, 0.1025, 0.55]
