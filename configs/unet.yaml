# U-Net: marks each pixel of a scene as background, top, trousers, shoe or bag.
model:
  blocks:
    - name: conv
      args: {filters}
      layers:
        - {type: exconv, num_filters: $filters, conv_conf: {filter_size: 3, padding: 1}, bias: false}
        - {type: batch_norm, active_type: relu}
    - name: down
      args: {filters}
      layers:
        - {type: pool, pool_conf: {size_x: 2}}
        - {type: conv, args: {filters: $filters}, repeat: 2}
    - name: up
      args: {filters}
      inputs: [coarse, fine]
      layers:
        - {name: grown, type: exconvt, num_filters: $filters, conv_conf: {filter_size: 2, stride: 2}}
        - {type: concat, inputs: [grown, fine]}
        - {type: conv, args: {filters: $filters}}
  layers:
    - {name: image, type: data, shape: [1, 40, 48]}
    - {name: level0, type: conv, args: {filters: 16}}
    - {name: level1, type: down, args: {filters: 24}}
    - {name: level2, type: down, args: {filters: 32}}
    - {name: level3, type: down, args: {filters: 64}}
    - {name: up2, type: up, args: {filters: 32}, inputs: [level3, level2]}
    - {name: up1, type: up, args: {filters: 24}, inputs: [up2, level1]}
    - {name: up0, type: up, args: {filters: 16}, inputs: [up1, level0]}
    - {name: out, type: exconv, num_filters: 5, conv_conf: {filter_size: 1}, active_type: softmax}
    - {name: mask, type: data, size: 5, ids: true, shape: [40, 48]}
    - {name: cost, type: cross_entropy, inputs: [out, mask]}
data:
  train: scenes/train.npz
  test: scenes/test.npz
  validation: 0.1
  augment: {flip: true, crop_padding: 3, brightness: 0.2}
optimizer: {learning_method: adamw, learning_rate: 1e-2, learning_rate_schedule: one_cycle}
training: {batch_size: 16, num_passes: 15, seed: 1, best_by: iou}
