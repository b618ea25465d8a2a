# encoder with odd sizes: heads of 24. Sentence lengths are spread evenly from 5 to 77.
model:
  blocks:
    - name: encoder
      layers:
        - {name: attend, type: attention, num_heads: 11, drop_rate: 0.1}
        - {type: addto, inputs: [input, attend]}
        - {name: norm, type: layer_norm}
        - {type: fc, size: 1001, active_type: gelu}
        - {name: narrow, type: fc, size: 264, drop_rate: 0.1}
        - {type: addto, inputs: [norm, narrow]}
        - {type: layer_norm}
  layers:
    - {name: x, type: data, size: 20011, ids: true, sequence: true}
    - {type: embedding, size: 264}
    - {type: add_position_encoding}
    - {name: body, type: encoder, repeat: 4}
    - {type: average}
    - {name: out, type: fc, size: 3, active_type: softmax}
    - {name: label, type: data, size: 3, ids: true}
    - {name: cost, type: cross_entropy, inputs: [out, label]}
optimizer: {learning_method: adam, learning_rate: 1e-4}
training: {batch_size: 23}
