# gpt with odd sizes: heads of 80, and sequences of 211 steps.
model:
  blocks:
    - name: decoder
      layers:
        - {type: layer_norm}
        - {name: attend, type: attention, num_heads: 3, causal: true}
        - {name: mixed, type: addto, inputs: [input, attend]}
        - {type: layer_norm}
        - {type: fc, size: 601, active_type: gelu}
        - {name: narrow, type: fc, size: 240}
        - {type: addto, inputs: [mixed, narrow]}
  layers:
    - {name: x, type: data, size: 83, ids: true, sequence: true}
    - {type: embedding, size: 240}
    - {type: add_position_encoding}
    - {name: body, type: decoder, repeat: 3}
    - {type: layer_norm}
    - {name: out, type: fc, size: 83, active_type: softmax}
    - {name: label, type: data, size: 83, ids: true, sequence: true}
    - {name: cost, type: cross_entropy, inputs: [out, label]}
optimizer: {learning_method: adam, learning_rate: 1e-4}
training: {batch_size: 7}
