# An LSTM that reads each image of clothes as a sequence of 28 rows.
model:
  layers:
    - {name: x, type: data, size: 28, sequence: true}
    - {name: rnn, type: lstm, size: 128}
    - {name: last, type: seqlastins}
    - {name: out, type: fc, size: 10, active_type: softmax}
    - {name: label, type: data, size: 10, ids: true}
    - {name: cost, type: cross_entropy, inputs: [out, label]}
data:
  train: fashion-mnist/train-images-idx3-ubyte.gz
  test: fashion-mnist/t10k-images-idx3-ubyte.gz
  validation: 0.1
optimizer: {learning_method: adam, learning_rate: 1e-2, learning_rate_schedule: cosine, gradient_clipping_norm: 1}
training: {batch_size: 64, num_passes: 10, seed: 1}
