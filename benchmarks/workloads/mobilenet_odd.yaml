# mobilenet with odd sizes.
model:
  blocks:
    - name: inverted
      args: {channels, filters, stride: 1, window: 3}
      layers:
        - {type: exconv, num_filters: $channels * 4, conv_conf: {filter_size: 1}, bias: false}
        - {type: batch_norm, active_type: silu}
        - type: exconv
          num_filters: $channels * 4
          conv_conf: {filter_size: $window, padding: $window // 2, stride: $stride, groups: $channels * 4}
          bias: false
        - {name: wide, type: batch_norm, active_type: silu}
        - {type: pool, pool_conf: {pool_type: avg, global_pooling: true}}
        - {type: fc, size: $channels // 4, active_type: silu}
        - {name: gate, type: fc, size: $channels * 4, active_type: sigmoid}
        - {type: elementwise_mul, inputs: [wide, gate]}
        - {type: exconv, num_filters: $filters, conv_conf: {filter_size: 1}, bias: false}
        - {name: body, type: batch_norm}
        - {type: addto, inputs: [body, input], repeat: $stride == 1}
  layers:
    - {name: x, type: data, shape: [3, 101, 83]}
    - {type: exconv, num_filters: 13, conv_conf: {filter_size: 3, stride: 2, padding: 1}, bias: false}
    - {type: batch_norm, active_type: silu}
    - {type: inverted, args: {channels: 13, filters: 21, stride: 2}}
    - {type: inverted, args: {channels: 21, filters: 21}}
    - {type: inverted, args: {channels: 21, filters: 37, stride: 2, window: 5}}
    - {type: inverted, args: {channels: 37, filters: 37, window: 5}}
    - {type: inverted, args: {channels: 37, filters: 75, stride: 2}}
    - {type: inverted, args: {channels: 75, filters: 75}, repeat: 2}
    - {type: pool, pool_conf: {pool_type: avg, global_pooling: true}}
    - {name: out, type: fc, size: 11, active_type: softmax}
    - {name: label, type: data, size: 11, ids: true}
    - {name: cost, type: cross_entropy, inputs: [out, label]}
optimizer: {learning_method: momentum, momentum: 0.9, learning_rate: 1e-4}
training: {batch_size: 27}
