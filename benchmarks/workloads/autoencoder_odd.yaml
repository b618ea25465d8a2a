# autoencoder with odd sizes.
model:
  layers:
    - {name: x, type: data, shape: [3, 36, 20]}
    - {type: exconv, num_filters: 13, conv_conf: {filter_size: 4, stride: 2, padding: 1}, active_type: relu}
    - {type: exconv, num_filters: 27, conv_conf: {filter_size: 4, stride: 2, padding: 1}, active_type: relu}
    - {type: exconvt, num_filters: 13, conv_conf: {filter_size: 4, stride: 2, padding: 1}, active_type: relu}
    - {name: out, type: exconvt, num_filters: 3, conv_conf: {filter_size: 4, stride: 2, padding: 1}, active_type: sigmoid}
    - {name: cost, type: square_error, inputs: [out, x]}
optimizer: {learning_method: momentum, momentum: 0.9, learning_rate: 1e-4}
training: {batch_size: 51}
