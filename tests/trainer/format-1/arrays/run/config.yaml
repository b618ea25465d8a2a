# The config of this run, with its names, inputs, paths and defaults written out.
model:
  layers:
    - {name: x, type: data, size: 4}
    - {name: fc1, type: fc, size: 4, active_type: relu, inputs: [x], drop_rate: 0.2}
    - {name: out, type: fc, size: 3, active_type: softmax, inputs: [fc1]}
    - {name: y, type: data}
    - {name: cross_entropy1, type: cross_entropy, inputs: [out, y]}
data:
  train: /data/arrays/train.npz
  validation: 0.2
  split: stratified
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
