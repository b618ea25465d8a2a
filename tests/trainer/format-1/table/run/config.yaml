# The config of this run, with its names, inputs, paths and defaults written out.
model:
  layers:
    - {name: note, type: data, size: 14, ids: true, sequence: true}
    - {name: embedding1, type: embedding, size: 2, inputs: [note]}
    - {name: words, type: average, inputs: [embedding1]}
    - {name: table, type: data, size: 8, ids: false}
    - {name: fc1, type: fc, size: 4, active_type: relu, inputs: [table, words]}
    - {name: out, type: fc, size: 3, active_type: softmax, inputs: [fc1]}
    - {name: y, type: data, size: 3, ids: true}
    - {name: cross_entropy1, type: cross_entropy, inputs: [out, y]}
data:
  train: /data/table/train.csv
  validation: 0.2
  columns:
    - {layer: table, type: number, column: [price], fitted: [{mean: 10.047894736842105, spread: 8.593192274271761, has_missing: true}]}
    - {layer: table, type: category, column: [shop], fitted: [{values: ['', oslo, Rome]}]}
    - {layer: table, type: date, column: [day], parts: [trend, year], fitted: [{mean: 1721001600.0, spread: 16934400.0}]}
    - {layer: note, vocabulary: it was so bad good, type: text, column: [note], pairs: 8}
    - {layer: y, type: category, column: [y], fitted: [{values: [a, b, c]}]}
  split: stratified
  column_names:
    - price
    - shop
    - day
    - note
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
