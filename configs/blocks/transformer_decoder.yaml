# Causal Transformer layers, as in GPT. With a second input, each also attends to that.
#
# It is a `transformer_encoder` in which a step sees no later one. The second input, such as an
# encoder's output, may have any size and lengths. It is read after the self-attention, with no mask.
#
# {type: transformer_decoder, num_heads: 4, repeat: 6}
blocks:
  - name: transformer_decoder
    optional_inputs: memory
    args:
      num_heads:
      num_key_value_heads:
      head_size:
      causal: true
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
      - &attention
        name: attention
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

      - {<<: *norm, name: cross_pre_norm, repeat: $memory and $norm_first}
      - <<: *attention
        name: cross_attention
        inputs: [cross_pre_norm, memory]
        causal:
        rotary_base:
        repeat: $memory
      - {name: cross_sum, type: addto, inputs: [norm1, cross_attention], repeat: $memory}
      - {<<: *norm, name: cross_norm, repeat: $memory and not $norm_first}

      - {<<: *norm, name: pre_norm2}
      - name: feed_forward
        type: feed_forward
        feed_forward_size: $feed_forward_size
        active_type: $active_type
        gated: $gated
        bias: $bias
        drop_rate: $drop_rate
      - {name: sum2, type: addto, inputs: [cross_norm, feed_forward]}
      - {<<: *norm, name: norm2, repeat: not $norm_first}

      - {<<: *norm, name: final_norm, repeat: $final_norm and $turn + 1 == $turns}
