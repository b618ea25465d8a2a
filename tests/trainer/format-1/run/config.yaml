# The config of this run, with its names, inputs, paths and defaults written out.
model:
  layers:
    - {name: x, type: data, shape: [2, 6, 7]}
    - {name: conv, type: exconv, active_type: relu, inputs: [x], num_filters: 4, conv_conf: {filter_size: 3}}
    - {name: pool, type: pool, inputs: [conv], pool_conf: {pool_type: max, size_x: 2}}
    - {name: out, type: fc, size: 3, active_type: softmax, inputs: [pool]}
    - {name: label, type: data, size: 3, ids: true}
    - {name: cost, type: cross_entropy, inputs: [out, label]}
data:
  train: /data/train.npz
  validation: 0.2
optimizer:
  learning_method: adam
  learning_rate: 0.01
  learning_rate_schedule: constant
  adam_beta1: 0.9
  adam_beta2: 0.999
  adam_epsilon: 1.0e-08
training:
  batch_size: 16
  num_passes: 2
  seed: 1
  shuffle: true
