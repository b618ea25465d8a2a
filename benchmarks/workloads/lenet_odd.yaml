# lenet with odd sizes.
model:
  layers:
    - {name: x, type: data, shape: [1, 31, 27]}
    - {type: exconv, num_filters: 7, conv_conf: {filter_size: 3, padding: 1}, active_type: relu}
    - {type: pool, pool_conf: {pool_type: max, size_x: 2, stride: 2}}
    - {type: exconv, num_filters: 19, conv_conf: {filter_size: 5}, active_type: relu}
    - {type: pool, pool_conf: {pool_type: max, size_x: 2, stride: 2}}
    - {type: fc, size: 113}
    - {type: fc, size: 77}
    - {name: out, type: fc, size: 11, active_type: softmax}
    - {name: label, type: data, size: 11, ids: true}
    - {name: cost, type: cross_entropy, inputs: [out, label]}
optimizer: {learning_method: momentum, momentum: 0.9, learning_rate: 1e-4}
training: {batch_size: 50}
