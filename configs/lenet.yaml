# LeNet: sorts 28x28 grey images of clothes into ten classes.
model:
  layers:
    - {name: x, type: data, shape: [1, 28, 28]}
    - {name: conv1, type: exconv, num_filters: 6, conv_conf: {filter_size: 3, padding: 1}, active_type: relu}
    - {name: pool1, type: pool, pool_conf: {pool_type: max, size_x: 2, stride: 2}}
    - {name: conv2, type: exconv, num_filters: 16, conv_conf: {filter_size: 5}, active_type: relu}
    - {name: pool2, type: pool, pool_conf: {pool_type: max, size_x: 2, stride: 2}}
    - {name: fc1, type: fc, size: 120}
    - {name: fc2, type: fc, size: 84}
    - {name: out, type: fc, size: 10, active_type: softmax}
    - {name: label, type: data, size: 10, ids: true}
    - {name: cost, type: cross_entropy, inputs: [out, label]}
data:
  train: fashion-mnist/train-images-idx3-ubyte.gz
  test: fashion-mnist/t10k-images-idx3-ubyte.gz
  validation: 0.1
optimizer: {learning_method: adam, learning_rate: 3e-3, learning_rate_schedule: cosine}
training: {batch_size: 64, num_passes: 10, seed: 1}
