# ResNet-50, with the weights that Wightman, Touvron and Jégou trained on ImageNet (Apache 2.0).
# The layers are named as PyTorch's are, so its weights fit. It reads RGB from 0 to 1.
weights: hf:timm/resnet50.a1_in1k
model:
  blocks:
    - name: residual
      args: {filters, stride: 1}
      layers:
        - {name: conv1, type: exconv, num_filters: $filters, conv_conf: {filter_size: 1}, bias: false}
        - {name: bn1, type: batch_norm, active_type: relu}
        - {name: conv2, type: exconv, num_filters: $filters, conv_conf: {filter_size: 3, padding: 1, stride: 1 if $turn else $stride}, bias: false}
        - {name: bn2, type: batch_norm, active_type: relu}
        - {name: conv3, type: exconv, num_filters: 4 * $filters, conv_conf: {filter_size: 1}, bias: false}
        - {name: bn3, type: batch_norm}
        - {name: downsample.0, type: exconv, inputs: input, num_filters: 4 * $filters, conv_conf: {filter_size: 1, stride: $stride}, bias: false, repeat: $turn == 0}
        - {name: downsample.1, type: batch_norm, repeat: $turn == 0}
        - {type: addto, inputs: [bn3, downsample.1], active_type: relu}
  layers:
    - {name: image, type: data, shape: [3, 224, 224]}
    - {name: normalized, type: normalize, mean: [0.485, 0.456, 0.406], std: [0.229, 0.224, 0.225]}
    - {name: conv1, type: exconv, num_filters: 64, conv_conf: {filter_size: 7, stride: 2, padding: 3}, bias: false}
    - {name: bn1, type: batch_norm, active_type: relu}
    - {name: maxpool, type: pool, pool_conf: {size_x: 3, stride: 2, padding: 1}}
    - {name: layer1, type: residual, args: {filters: 64}, repeat: 3}
    - {name: layer2, type: residual, args: {filters: 128, stride: 2}, repeat: 4}
    - {name: layer3, type: residual, args: {filters: 256, stride: 2}, repeat: 6}
    - {name: layer4, type: residual, args: {filters: 512, stride: 2}, repeat: 3}
    - {name: features, type: pool, pool_conf: {pool_type: avg, global_pooling: true}}
    - {name: fc, type: fc, size: 1000}
    - {name: out, type: activation, active_type: softmax}
    - {name: label, type: data}
    - {name: cost, type: cross_entropy, inputs: [out, label]}
data:
  columns:
    - {layer: image, type: image, column: image, crop: 0.95}
training: {batch_size: 16}
