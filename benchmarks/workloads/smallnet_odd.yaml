# smallnet with odd sizes.
model:
  layers:
    - {name: x, type: data, shape: [3, 37, 29]}
    - {type: exconv, num_filters: 27, conv_conf: {filter_size: 5, padding: 2}, active_type: relu}
    - {type: pool, pool_conf: {pool_type: max, size_x: 3, stride: 2, padding: 1, ceil_mode: true}}
    - {type: exconv, num_filters: 27, conv_conf: {filter_size: 5, padding: 2}, active_type: relu}
    - {type: pool, pool_conf: {pool_type: avg, size_x: 3, stride: 2, padding: 1, ceil_mode: true}}
    - {type: exconv, num_filters: 53, conv_conf: {filter_size: 3, padding: 1}, active_type: relu}
    - {type: pool, pool_conf: {pool_type: avg, size_x: 3, stride: 2, padding: 1, ceil_mode: true}}
    - {type: fc, size: 71, active_type: relu}
    - {name: out, type: fc, size: 11, active_type: softmax}
    - {name: label, type: data, size: 11, ids: true}
    - {name: cost, type: cross_entropy, inputs: [out, label]}
optimizer: {learning_method: momentum, momentum: 0.9, learning_rate: 1e-4}
training: {batch_size: 45}
