# resnet18 with odd sizes.
model:
  blocks:
    - name: residual
      args: {filters, stride: 1}
      layers:
        - {name: conv1, type: exconv, num_filters: $filters, conv_conf: {filter_size: 3, padding: 1, stride: 1 if $turn else $stride}, bias: false}
        - {name: bn1, type: batch_norm, active_type: relu}
        - {name: conv2, type: exconv, num_filters: $filters, conv_conf: {filter_size: 3, padding: 1}, bias: false}
        - {name: bn2, type: batch_norm}
        - {name: downsample.0, type: exconv, inputs: input, num_filters: $filters, conv_conf: {filter_size: 1, stride: $stride}, bias: false, repeat: $stride > 1 and $turn == 0}
        - {name: downsample.1, type: batch_norm, repeat: $stride > 1 and $turn == 0}
        - {type: addto, inputs: [bn2, downsample.1], active_type: relu}
  layers:
    - {name: x, type: data, shape: [3, 157, 131]}
    - {name: conv1, type: exconv, num_filters: 53, conv_conf: {filter_size: 7, stride: 2, padding: 3}, bias: false}
    - {name: bn1, type: batch_norm, active_type: relu}
    - {name: maxpool, type: pool, pool_conf: {size_x: 3, stride: 2, padding: 1}}
    - {name: layer1, type: residual, args: {filters: 53}, repeat: 2}
    - {name: layer2, type: residual, args: {filters: 101, stride: 2}, repeat: 2}
    - {name: layer3, type: residual, args: {filters: 203, stride: 2}, repeat: 2}
    - {name: layer4, type: residual, args: {filters: 407, stride: 2}, repeat: 2}
    - {name: features, type: pool, pool_conf: {pool_type: avg, global_pooling: true}}
    - {name: out, type: fc, size: 11, active_type: softmax}
    - {name: label, type: data, size: 11, ids: true}
    - {name: cost, type: cross_entropy, inputs: [out, label]}
optimizer: {learning_method: momentum, momentum: 0.9, learning_rate: 1e-4}
training: {batch_size: 11}
