# ResNet-20, for 28x28 grey images of clothes.
model:
  blocks:
    - name: conv
      args: {filters, size: 3, stride: 1, activation: linear}
      layers:
        - {type: exconv, num_filters: $filters, conv_conf: {filter_size: $size, stride: $stride, padding: $size // 2}, bias: false}
        - {type: batch_norm, active_type: $activation}
    - name: residual
      args: {filters, stride: 1}
      layers:
        - {type: conv, args: {filters: $filters, stride: 1 if $turn else $stride, activation: relu}}
        - {name: body, type: conv, args: {filters: $filters}}
        - {name: skip, type: conv, inputs: input, args: {filters: $filters, size: 1, stride: $stride}, repeat: $stride > 1 and $turn == 0}
        - {type: addto, inputs: [body, skip], active_type: relu}
  layers:
    - {name: x, type: data, shape: [1, 28, 28]}
    - {name: stem, type: conv, args: {filters: 16, activation: relu}}
    - {name: stage1, type: residual, args: {filters: 16}, repeat: 3}
    - {name: stage2, type: residual, args: {filters: 32, stride: 2}, repeat: 3}
    - {name: stage3, type: residual, args: {filters: 64, stride: 2}, repeat: 3}
    - {type: pool, pool_conf: {pool_type: avg, global_pooling: true}}
    - {name: out, type: fc, size: 10, active_type: softmax}
    - {name: label, type: data, size: 10, ids: true}
    - {name: cost, type: cross_entropy, inputs: [out, label]}
data:
  train: fashion-mnist/train-images-idx3-ubyte.gz
  test: fashion-mnist/t10k-images-idx3-ubyte.gz
  validation: 0.1
  augment: {flip: true, crop_padding: 2}
optimizer: {learning_method: nesterov, learning_rate: 0.1, decay_rate: 5e-4, learning_rate_schedule: one_cycle}
training: {batch_size: 64, num_passes: 8, seed: 1}
