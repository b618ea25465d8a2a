# The config of this run, with its names, inputs, paths and defaults written out.
model:
  layers:
    - {name: x, type: data, size: 1, ids: false}
    - {name: out, type: fc, size: 2, active_type: softmax, inputs: [x]}
    - {name: y, type: data, size: 2, ids: true}
    - {name: cross_entropy1, type: cross_entropy, inputs: [out, y]}
data:
  train: /data/groups/train.csv
  validation: 0.25
  columns:
    - {layer: x, type: number, column: [x], fitted: [{mean: 1.1115000000000002, spread: 0.540968909560532}]}
    - {layer: y, type: category, column: [y], fitted: [{values: [a, b]}]}
  split: group
  group_column: patient
  column_names:
    - patient
    - x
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
