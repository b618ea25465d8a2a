# The config of this run, with its names, inputs, paths and defaults written out.
model:
  layers:
    - {name: image, type: data, shape: [1, 4, 4], pixels: true}
    - {name: out, type: fc, size: 2, active_type: softmax, inputs: [image]}
    - {name: y, type: data, size: 2, ids: true}
    - {name: cross_entropy1, type: cross_entropy, inputs: [out, y]}
data:
  train: /data/images/train
  validation: 0.25
  columns:
    - {layer: image, type: image, column: [image]}
    - {layer: y, type: category, column: [label], fitted: [{values: [a, b]}]}
  split: stratified
  column_names:
    - image
    - label
    - file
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
