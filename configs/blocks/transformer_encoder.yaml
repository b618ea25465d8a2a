# Transformer layers: self-attention and a feed-forward network, each with a residual sum and a norm.
#
# The output has the size of the input, and `repeat` is the number of layers. It knows no positions:
# add them before it, or give a rotary_base. drop_rate applies to each branch before its sum.
#
# {type: transformer_encoder, num_heads: 4, repeat: 6}
blocks:
  - name: transformer_encoder
    args:
      num_heads:
      num_key_value_heads:
      head_size:
      causal: false
      rotary_base:
      feed_forward_size:
      active_type:
      gated:
      norm_type: layer_norm
      norm_first: true
      final_norm: $norm_first
      epsilon:
      bias: true
      drop_rate:
      attention_drop_rate:
      size:
    layers:
      - &norm
        name: pre_norm1
        type: $norm_type
        epsilon: $epsilon
        bias: $bias and $norm_type != rms_norm
        repeat: $norm_first
      - name: attention
        type: attention
        num_heads: $num_heads
        num_key_value_heads: $num_key_value_heads
        head_size: $head_size
        causal: $causal
        rotary_base: $rotary_base
        bias: $bias
        drop_rate: $drop_rate
        attention_drop_rate: $attention_drop_rate
      - {name: sum1, type: addto, inputs: [input, attention], size: $size}
      - {<<: *norm, name: norm1, repeat: not $norm_first}

      - {<<: *norm, name: pre_norm2}
      - name: feed_forward
        type: feed_forward
        feed_forward_size: $feed_forward_size
        active_type: $active_type
        gated: $gated
        bias: $bias
        drop_rate: $drop_rate
      - {name: sum2, type: addto, inputs: [norm1, feed_forward]}
      - {<<: *norm, name: norm2, repeat: not $norm_first}

      - {<<: *norm, name: final_norm, repeat: $final_norm and $turn + 1 == $turns}
