# resnet20 with odd sizes.
model:
  blocks:
    - name: residual
      args: {filters, stride: 1}
      layers:
        - {type: exconv, num_filters: $filters, conv_conf: {filter_size: 3, padding: 1, stride: 1 if $turn else $stride}, bias: false}
        - {type: batch_norm, active_type: relu}
        - {type: exconv, num_filters: $filters, conv_conf: {filter_size: 3, padding: 1}, bias: false}
        - {name: body, type: batch_norm}
        - {type: exconv, inputs: input, num_filters: $filters, conv_conf: {filter_size: 1, stride: $stride}, bias: false, repeat: $stride > 1 and $turn == 0}
        - {name: skip, type: batch_norm, repeat: $stride > 1 and $turn == 0}
        - {type: addto, inputs: [body, skip], active_type: relu}
  layers:
    - {name: x, type: data, shape: [3, 29, 35]}
    - {type: exconv, num_filters: 19, conv_conf: {filter_size: 3, padding: 1}, bias: false}
    - {type: batch_norm, active_type: relu}
    - {type: residual, args: {filters: 19}, repeat: 3}
    - {type: residual, args: {filters: 37, stride: 2}, repeat: 3}
    - {type: residual, args: {filters: 75, stride: 2}, repeat: 3}
    - {type: pool, pool_conf: {pool_type: avg, global_pooling: true}}
    - {name: out, type: fc, size: 11, active_type: softmax}
    - {name: label, type: data, size: 11, ids: true}
    - {name: cost, type: cross_entropy, inputs: [out, label]}
optimizer: {learning_method: momentum, momentum: 0.9, learning_rate: 1e-4}
training: {batch_size: 37}
