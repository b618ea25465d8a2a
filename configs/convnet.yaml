# A small convolutional net with batch norm, for 28x28 grey images of clothes.
model:
  blocks:
    - name: conv
      args: {filters}
      layers:
        - {type: exconv, num_filters: $filters, conv_conf: {filter_size: 3, padding: 1}, bias: false}
        - {type: batch_norm, active_type: relu}
  layers:
    - {name: x, type: data, shape: [1, 28, 28]}
    - {type: conv, args: {filters: 24}}
    - {type: pool, pool_conf: {size_x: 2}}
    - {type: conv, args: {filters: 40}, repeat: 2}
    - {type: pool, pool_conf: {size_x: 2}}
    - {type: conv, args: {filters: 80}, repeat: 2}
    - {type: pool, pool_conf: {size_x: 3, stride: 2}, drop_rate: 0.2}
    - {name: out, type: fc, size: 10, active_type: softmax}
    - {name: label, type: data, size: 10, ids: true}
    - {name: cost, type: cross_entropy, inputs: [out, label], label_smoothing: 0.1}
data:
  train: fashion-mnist/train-images-idx3-ubyte.gz
  test: fashion-mnist/t10k-images-idx3-ubyte.gz
  validation: 0.05
  augment: {flip: true, crop_padding: 1}
optimizer: {learning_method: adamw, learning_rate: 4e-3, decay_rate: 0.05, learning_rate_schedule: one_cycle}
training: {batch_size: 64, num_passes: 15, seed: 1}
