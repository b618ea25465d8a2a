# The config of this run, with its names, inputs, paths and defaults written out.
model:
  layers:
    - {name: history, type: data, size: 3, ids: false}
    - {name: out, type: fc, size: 1, inputs: [history]}
    - {name: y, type: data, size: 1, ids: false}
    - {name: square_error1, type: square_error, inputs: [out, y]}
data:
  train: /data/forecast/train.csv
  validation: 0.2
  columns:
    - {layer: history, type: window, column: [y], window: 3, fitted: [{mean: 2.1955, spread: 1.4400418223093383, recent: [5.346, 4.565, 4.491]}], recent_times: [1707004800.0, 1707091200.0, 1707177600.0, 1707264000.0, 1707350400.0, 1707436800.0, 1707523200.0, 1707609600.0, 1707696000.0, 1707782400.0, 1707868800.0, 1707955200.0, 1708041600.0, 1708128000.0, 1708214400.0, 1708300800.0]}
    - {layer: y, type: number, column: [y], fitted: [{mean: 2.1955, spread: 1.4400418223093383}]}
  split: time
  time_column: day
  column_names:
    - day
    - y
optimizer:
  learning_method: adam
  learning_rate: 0.02
  learning_rate_schedule: constant
  adam_beta1: 0.9
  adam_beta2: 0.999
  adam_epsilon: 1.0e-08
  average_decay: 0.5
training:
  batch_size: 8
  num_passes: 2
  seed: 1
  shuffle: true
  saving_period_minutes: 10.0
