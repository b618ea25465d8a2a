# The config of this run, with its names, inputs, paths and defaults written out.
model:
  layers:
    - {name: words, type: data, size: 6, ids: true, sequence: true}
    - {name: embedding1, type: embedding, size: 2, inputs: [words]}
    - {name: gru1, type: gru, size: 2, inputs: [embedding1]}
    - {name: out, type: fc, size: 4, inputs: [gru1]}
    - {name: y, type: data, size: 4, ids: true, sequence: true}
    - {name: crf1, type: crf, inputs: [out, y]}
data:
  train: /data/tagger/train.txt
  validation: 0.2
  columns:
    - {layer: words, vocabulary: the ran dog eel cat, column: ['1']}
    - {layer: y, vocabulary: B-NP I-NP B-VP, column: ['2']}
  split: stratified
  format: conll
  column_names:
    - '1'
    - '2'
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
